"""Run Hermes Agent's commands confined by bubblewrap, or on named SSH hosts.

The names in `__all__` are the public API. They are imported on first use, so that Hermes starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .confine.backend import Streams
    from .confine.check import check
    from .confine.policy import make_plan
    from .confine.request import Machine, Mode, Request
    from .confine.run import Outcome, run
    from .errors import SandboxError
    from .settings import Settings

__version__ = "0.2.0"
__all__ = [
    "Machine",
    "Mode",
    "Outcome",
    "Request",
    "SandboxError",
    "Settings",
    "Streams",
    "__version__",
    "check",
    "make_plan",
    "register",
    "run",
]

_MODULES = {
    **dict.fromkeys(("Machine", "Mode", "Request"), ".confine.request"),
    **dict.fromkeys(("Outcome", "run"), ".confine.run"),
    "SandboxError": ".errors",
    "Settings": ".settings",
    "Streams": ".confine.backend",
    "check": ".confine.check",
    "make_plan": ".confine.policy",
}


def register(ctx: Any) -> None:
    """Wire the plugin into Hermes."""
    from .plugin import register

    register(ctx)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
