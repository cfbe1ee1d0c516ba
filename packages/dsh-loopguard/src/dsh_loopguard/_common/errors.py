"""The base of each package's exception, and the JSON that results and errors travel in."""

import json


class ToolError(Exception):
    """A failure to report to the model or the user. The message gives the cause, then the fix."""

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.details = details

    def as_result(self) -> dict[str, object]:
        # "error" comes first because Hermes looks for it in a result's first 500 characters.
        return {"error": str(self), "code": self.code, **self.details}


def to_json(value: object) -> str:
    """Compact, and encodable even where a file's name was not UTF-8."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace").decode()
