"""Find the Python helpers whose keywords stand for members, as in `check(it, size=1)`. No I/O."""

import re

from ...project.python_tree import Function, PythonTree
from ...project.text import Text

_LOOP_VARIABLE = re.compile(r"\bfor \(?(\w+)(?:, \w+\)?)? in ")
_MEMBER_BY_VARIABLE = re.compile(r"\b[gs]etattr\([^,\n]{1,80}, (\w+)")
_STAND_IN_OF_KEYWORDS = re.compile(r"(?:Mock|Namespace)\([^()]{0,200}\*\*")


def helpers(path: str, text: Text) -> set[str]:
    """All of the file's functions that take `**`, since one often calls another."""
    keys = set(_LOOP_VARIABLE.findall(text.served)).intersection(_MEMBER_BY_VARIABLE.findall(text.served))
    if not keys and not _STAND_IN_OF_KEYWORDS.search(text.served):
        return set()
    nodes = PythonTree(path, text.lines).nodes.values()
    return {each.name for each in nodes if isinstance(each, Function) and each.args.kwarg}
