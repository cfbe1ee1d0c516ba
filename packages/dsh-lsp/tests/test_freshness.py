"""After any run of changes on disk, a server that lived through them answers as a new one would."""

import os
import random
import shutil

import pytest

from .helpers import Project, spots

pytestmark = pytest.mark.usefixtures("noticing")

LANGUAGES = {
    "py": ({"pyproject.toml": ""}, "def save(): ...\n", "from lib import «save\n", "«save()\n"),
    "ts": (
        {"tsconfig.json": "{}"},
        "export function save() {}\n",
        'import { «save } from "./lib";\n',
        "«save();\n",
    ),
    "go": (
        {"go.mod": "module example.test/x\n\ngo 1.21\n"},
        "package x\n\nfunc save() {}\n",
        "package x\n",
        "func init() { «save() }\n",
    ),
}
SLOW = [("pylsp", "py"), ("pyright", "py"), ("typescript-language-server", "ts"), ("tsc", "ts")]


@pytest.mark.parametrize(
    ("server", "extension"),
    [("ty", "py"), ("gopls", "go"), *(pytest.param(*each, marks=pytest.mark.slow) for each in SLOW)],
)
def test_random_changes(tmp_path, server, extension):
    manifest, library, head, use = LANGUAGES[extension]
    dice, lib = random.Random(7), f"lib.{extension}"
    with Project(tmp_path, server) as project:
        project.write(manifest | {lib: library})
        for _ in range(25):
            for _ in range(dice.randint(1, 3)):
                name, other = (f"{letter}.{extension}" for letter in dice.sample("abcd", 2))
                change = dice.choice(["write", "write", "backdate", "remove", "move", "shift"])
                if change == "shift":
                    project.write({lib: "\n" * dice.randrange(4) + library})
                elif change == "remove" and name in project.marked:
                    project.remove(name)
                elif change == "move" and name in project.marked:
                    project.move(name, other)
                else:
                    lines = [use] * dice.randint(1, 2) + ["\n"] * 2
                    project.write({name: head + "".join(dice.sample(lines, len(lines)))})
                    if change == "backdate":
                        os.utime(project.root / name, (1e9, 1e9))
            project.check_references(file=lib, symbol="save")
            for name, line, col in project.marks("«")[-1:]:
                found = project.ask("definitions", file=name, line=line, col=col)
                assert spots(found) == [tuple(project.at(lib, "save").values())]


def test_many_changes_at_once_and_a_replaced_root(project):
    project.write({"lib.py": "def save(): ...\n"}).check_references(symbol="save")
    project.write({f"m{number}.py": "from lib import «save\n" for number in range(80)})
    project.check_references(symbol="save")
    shutil.copytree(project.root, project.base / "copy")
    shutil.rmtree(project.root)
    (project.base / "copy").rename(project.root)
    project.write({"m0.py": ""}).check_references(symbol="save")


def test_a_new_ignore_rule_counts(project):
    project.write({"lib.py": "def save(): ...\n", "a/b/c.py": "# ‹save\n"}).check_references(symbol="save")
    project.write({".gitignore": "b/\n", "a/b/c.py": "# save\n"}).check_references(symbol="save")
    project.write({".gitignore": "", "a/b/c.py": "# ‹save\n"}).check_references(symbol="save")


@pytest.mark.parametrize("endless", [False, True])
def test_a_change_during_the_query_is_taken_in_or_owned_up_to(project, endless):
    project.write({"lib.py": "def save(): ...\n", "app.py": "from lib import «save\n"})
    project.check_references(file="lib.py", symbol="save")

    def edit_when_read(path):
        text = project.marked["app.py"]
        if path.endswith("app.py") and (endless or not text.startswith("\n")):
            project.write({"app.py": "\n" + text})

    project.call_with(read_refusal=edit_when_read)
    result = project.ask("references", file="lib.py", symbol="save")
    if endless:
        assert "kept changing" in result["incomplete"]
    else:
        assert project.marks("«") == [("app.py", 2, 17)]
        project.check(result)
