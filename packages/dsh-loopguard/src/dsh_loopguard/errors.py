"""The package's one exception."""

from ._common.errors import ToolError


class LoopguardError(ToolError):
    """A failure to report to the model or the user: the cause, then the fix."""
