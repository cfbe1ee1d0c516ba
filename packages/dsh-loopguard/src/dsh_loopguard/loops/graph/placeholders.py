"""Put paths into a shell command so that they stay paths. No I/O."""

import re
import shlex
from collections.abc import Sequence

_TOKEN = re.compile(r"\{output\}|\{inputs\}|\$\(|.", re.DOTALL)


def fill(command: str, output: str, inputs: Sequence[str]) -> str:
    """Replace `{output}` and `{inputs}`, quoting for wherever they stand: bare, or inside quotes."""
    paths = {"{output}": [output], "{inputs}": inputs}
    enclosing, escaped, filled = [""], False, []
    for token in _TOKEN.findall(command):
        quote = enclosing[-1] if enclosing[-1] in ("'", '"') else ""
        # Inside quotes: close them, give the path its own, and open them again.
        filled.append(
            f"{quote}{shlex.join(paths[token])}{quote}" if token in paths and not escaped else token
        )
        if escaped or (token == "\\" and quote != "'"):
            escaped = not escaped
        elif token == quote or (token == ")" and enclosing[-1] == "("):
            enclosing.pop()
        elif token == "$(" and quote != "'":
            enclosing.append("(")
        elif token in ("'", '"', "(") and not quote:
            enclosing.append(token)
    return "".join(filled)
