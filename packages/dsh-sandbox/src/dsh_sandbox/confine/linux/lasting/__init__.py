"""A sandbox whose namespaces last: a server inside starts each command, and its mounts are renewed in place.

It knows nothing of conversations, and does not decide when a policy is out of date.
"""

from .sandbox import LastingLinuxSandbox

__all__ = ["LastingLinuxSandbox"]
