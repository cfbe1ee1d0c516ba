"""The guard reads commands, results and recorded runs by hand. No input may make it fail."""

import json
import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_loopguard.errors import LoopguardError
from dsh_loopguard.guard.edits import edits_of
from dsh_loopguard.guard.replay import replay
from dsh_loopguard.guard.runs import runs_in_file
from dsh_loopguard.settings import GuardSettings

quick = settings(derandomize=True, deadline=None, max_examples=40)

KEYS = "command path content old new edits patch action offset error exit_code output status kernel"
WORDS = [
    "echo a",
    " > ",
    "sed -i 's/a/b/' ",
    "cat <<E\n",
    "+++ b/a\n",
    "-a\n",
    "{",
    "\0",
    "\ud800",
    "1s",
    "'",
]
texts = st.lists(st.sampled_from(WORDS), max_size=5).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=6,
)
objects = st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=4)
steps = st.fixed_dictionaries(
    {"tool": st.sampled_from(["terminal", "read_file", "patch", "bash"]), "result": objects | values},
    optional={"args": objects | values, "error": values, "batch": values},
)


@quick
@given(st.fixed_dictionaries({"steps": st.lists(steps, max_size=2)}, optional={"user_turns": values}))
def test_any_recorded_run_is_replayed_or_refused_with_its_line(record):
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(record | {"steps": record["steps"] * 4}), file=file, flush=True)
        try:
            [run] = runs_in_file(Path(file.name))
        except LoopguardError as error:
            message = str(error)
        else:
            assert replay(run, GuardSettings()).calls == 4 * len(record["steps"])
            return
    assert ", line 1: " in message


@quick
@given(
    st.sampled_from(["cat > a <<END", "cat <<'END' > a", 'cat >a << "END"', "cat > 'a' <<END"]),
    st.lists(st.sampled_from(["a", "", " END", "ENDING", "END ", "cat <<X"]), max_size=4),
)
def test_a_here_document_is_the_text_that_bash_writes(opening, lines):
    script = "\n".join([opening, *lines, "END", "true"])
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["bash", "-c", script], cwd=folder, check=True)
        written = Path(folder, "a").read_text()
    assert edits_of({"command": script}) == edits_of({"path": "a", "content": written or "\n"})
