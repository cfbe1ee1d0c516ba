"""In a large checkout ty is asked before the files are listed. Its answer is as right as any other."""

import os
import time

import pytest

from dsh_lsp.client.lifecycle import launch, supervisor
from dsh_lsp.client.requests import Client
from dsh_lsp.project.listing import stamps, tree

from .helpers import eventually, spots
from .test_file_list import LIB, USE, commit, home  # noqa: F401

pytestmark = pytest.mark.usefixtures("noticing")
SAVE = {"file": "lib.py", "symbol": "save"}


class Checkout:
    """`events` tells in which order servers start, are asked for references, and the folders are walked."""

    def __init__(self, project, monkeypatch):
        self.project, self.events = project, []
        self.before_walk = lambda: None
        start, walk, begin = launch.ServerProcess, tree.Walk, Client.begin_references

        def started(*arguments):
            self.events.append("start")
            return start(*arguments)

        def walked(*arguments):
            if "walk" not in self.events:
                self.before_walk()
            self.events.append("walk")
            return walk(*arguments)

        def asked(client, spot):
            self.events.append("ask")
            # By the time of its answer, the server has surely read every file.
            answer = client.request("workspace/symbol", {"query": "save"})
            assert answer
            return begin(client, spot)

        monkeypatch.setattr(launch, "ServerProcess", started)
        monkeypatch.setattr(tree, "Walk", walked)
        monkeypatch.setattr(Client, "begin_references", asked)

    def settle(self):
        """Wait until no file is so new that it could have changed since a server's start."""
        paths = [self.project.root, *self.project.root.rglob("*")]
        eventually(lambda: not any(stamps.stamp(path).is_recent(time.time_ns()) for path in paths))
        return self.project


@pytest.fixture
def checkout(project, monkeypatch):
    monkeypatch.setattr(supervisor, "_FILES_FOR_HEAD_START", 3)
    commit(project.write({"lib.py": LIB, "app/a.py": USE.format("«"), "app/b.py": USE.format("«")}).root)
    return Checkout(project, monkeypatch)


def test_the_server_is_asked_before_the_walk_and_then_kept(checkout):
    checkout.project.write({"new.py": USE.format("«") + "# ‹save\n"})
    checkout.settle().check_references(**SAVE)
    assert checkout.events == ["start", "ask", "walk"]
    checkout.project.write({"app/a.py": "\n" + USE.format("«")}).check_references(**SAVE)
    assert checkout.events.count("start") == 1


def test_a_small_checkout_is_walked_first(checkout, monkeypatch):
    monkeypatch.setattr(supervisor, "_FILES_FOR_HEAD_START", 100)
    checkout.settle().check_references(**SAVE)
    assert checkout.events == ["start", "walk", "ask"]


def backdated_edit(project):
    before = os.stat(project.root / "app/a.py")
    project.write({"app/a.py": "from os import  sep \n"})
    os.utime(project.root / "app/a.py", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.write({"app/a.py": "\n" + USE.format("«") + "«save()\n"}),
        lambda project: project.write({"app/c.py": USE.format("«")}),
        lambda project: project.remove("app/a.py"),
        backdated_edit,
    ],
    ids=["edit", "create", "remove", "backdate"],
)
def test_a_change_between_the_servers_reading_and_ours_counts(checkout, change):
    checkout.before_walk = lambda: change(checkout.project)
    checkout.settle().check_references(**SAVE)
    assert checkout.events[:4] == ["start", "ask", "walk", "start"]


@pytest.mark.parametrize(("is_tracked", "starts"), [(True, 1), (False, 2)])
def test_the_import_roots_of_a_member_count(checkout, is_tracked, starts):
    project = checkout.project
    project.write({"part/pyproject.toml": "", "part/src/extra.py": "def load(): ...\n"})
    project.write({"use.py": "from extra import load\n"})
    if is_tracked:
        commit(project.root)
    result = checkout.settle().ask("definitions", file="use.py", line=1, col=19)
    assert (spots(result), result.get("incomplete")) == ([("part/src/extra.py", 1, 5)], None)
    assert checkout.events.count("start") == starts


def test_a_file_that_the_server_misreads_is_still_corrected(checkout):
    checkout.project.write({"old.py": USE.format("«") + "«save()\n"}, lambda text: text.encode("utf-16"))
    checkout.settle().check_references(**SAVE)
    assert checkout.events[:3] == ["start", "ask", "walk"]


def test_a_server_whose_files_were_never_listed_is_not_trusted_later(checkout):
    project = checkout.settle()
    checkout.before_walk = lambda: project.write({"app/a.py": "\n" + USE.format("«")})
    project.call_with(interrupted=lambda: "walk" in checkout.events)
    assert project.ask("references", **SAVE)["code"] == "LSP_INTERRUPTED"
    project.call_with(interrupted=bool)
    checkout.settle().check_references(**SAVE)
    assert checkout.events.count("start") == 2
