"""The package's one exception."""


class LspError(Exception):
    """A failure to report to the model or the user: the cause, then the cure."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.details = details

    def as_result(self) -> dict[str, object]:
        # "error" comes first because Hermes looks for it in a result's first 500 characters.
        return {"error": str(self), "code": self.code, **self.details}
