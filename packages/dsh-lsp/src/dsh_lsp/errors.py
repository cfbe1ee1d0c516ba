"""The package's one public exception."""

from ._common.errors import ToolError


class LspError(ToolError):
    """A failure to report to the model or the user: the cause, then the fix."""
