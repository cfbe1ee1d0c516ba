"""The Linux back end: a policy becomes mounts, bubblewrap's arguments, a seccomp filter and Landlock rules.

It decides nothing about what a command may do, and is the only folder that knows bubblewrap.
"""

from .sandbox import LinuxBackend

__all__ = ["LinuxBackend"]
