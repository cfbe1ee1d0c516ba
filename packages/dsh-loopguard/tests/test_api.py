import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import dsh_loopguard

REGISTER = """
import sys, dsh_loopguard
class Context:
    def __getattr__(self, name):
        return lambda *args, **_: print(args[2]) if name == "register_skill" else None
from dsh_loopguard.host import hermes
hermes.config = dict
dsh_loopguard.register(Context())
assert not {"pydantic", "ruamel.yaml", "jsonschema", "sqlite3"} & sys.modules.keys()
"""


def test_the_readmes_example_runs_and_its_table_names_the_api():
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    [example] = re.findall(r"```pycon\n(.*?)```", readme, re.DOTALL)
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(example, {}, "README", None, 0))
    assert (results.failed, results.attempted > 0) == (0, True)
    for name in dsh_loopguard.__all__:
        assert getattr(dsh_loopguard, name)
        assert f"`{name}" in readme


def test_register_describes_each_skill_and_loads_no_heavy_library():
    # Measuring coverage would load sqlite3 itself.
    env = {name: value for name, value in os.environ.items() if not name.startswith("COVERAGE_")}
    printed = subprocess.check_output([sys.executable, "-c", REGISTER], env=env, text=True)
    assert [line.endswith(".") for line in printed.splitlines()] == [True] * 4
