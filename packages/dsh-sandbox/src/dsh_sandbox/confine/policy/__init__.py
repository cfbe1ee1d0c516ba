"""Turn the settings and the machine into one finished, frozen Policy: what to read, write and hide.

It knows nothing of how a policy is carried out, and a policy holds no command.
"""

from .build import Plan, make_plan, make_policy, project_of, why_never_writable, why_not_writable
from .caching import Caches
from .model import Limits, Network, Overlay, Policy
from .protected_files import GuardedFiles
from .repositories import Memory
from .rules import Intent, Rule, Rules

__all__ = [
    "Caches",
    "GuardedFiles",
    "Intent",
    "Limits",
    "Memory",
    "Network",
    "Overlay",
    "Plan",
    "Policy",
    "Rule",
    "Rules",
    "make_plan",
    "make_policy",
    "project_of",
    "why_never_writable",
    "why_not_writable",
]
