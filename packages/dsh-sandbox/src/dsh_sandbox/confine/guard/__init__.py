"""Stand around each command that can write to the host: note the state before it, and settle what it did.

It puts back the protected files that may not change, takes over git's harmless settings, and names what the
host may later execute. It knows nothing of how a command is confined, or of what the command is.
"""

from .guard import Guard, recall
from .settle import Report

__all__ = ["Guard", "Report", "recall"]
