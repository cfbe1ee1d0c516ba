"""The package's exceptions. Callers catch `SandboxError` and read its `code`."""

from ._common.errors import ToolError


class SandboxError(ToolError):
    """A failure to report to the model or the user: the cause, then the fix."""


class BadArguments(SandboxError):
    def __init__(self, message: str) -> None:
        super().__init__("SANDBOX_BAD_ARGS", message)


class Denied(SandboxError):
    """The operator's settings, or a rule of the sandbox, forbid what was asked."""

    def __init__(self, message: str) -> None:
        super().__init__("SANDBOX_DENIED", message)


class Unavailable(SandboxError):
    """The command could not be confined on this machine, and so did not run."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__("SANDBOX_UNAVAILABLE", f"{cause} The command did not run. {fix}")
        self.cause, self.fix = cause, fix


class NoOverlay(Unavailable):
    """The kernel or the file system refused to lay one folder over another."""


class ConnectionFailed(SandboxError):
    """ssh did not get as far as our program. Its own words can name key files, so only doctor shows them."""

    def __init__(self, code: str, explanation: str) -> None:
        super().__init__(code, f"{explanation} `dsh-sandbox doctor` shows what ssh says.")
        self.explanation = explanation
