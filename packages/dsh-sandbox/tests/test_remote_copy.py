"""`remote_copy` against a real sshd on loopback, with and without the sandbox."""

import errno
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from dsh_sandbox.errors import SandboxError
from dsh_sandbox.remote import manifest
from dsh_sandbox.remote.far_end import trees
from dsh_sandbox.remote.far_end.protocol import Failure

from .helpers import wait_until

BLOB = random.Random(1).randbytes(600_000)


def contents(folder):
    """Each name below it, with a file's bytes or a link's target."""
    found = {}
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in folders + names):
            inside = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(folder))] = inside
    return found


@pytest.fixture(params=["upload", "download"])
def way(request, box):
    """A source folder, a folder at the other end, and a function that copies between them."""
    ends = (box.world.workspace, box.root)
    return *(ends if request.param == "upload" else ends[::-1]), getattr(box, request.param)


def test_a_folder_arrives_whole(way):
    here, there, copy = way
    (tree := here / "my tree/sub/empty").mkdir(parents=True)
    tree = tree.parents[1]
    for name, data in {
        "blob": BLOB,
        "sub/é $(x)\n": b"\r\n",
        os.fsdecode(b"\xff"): b"",
        "run": b"#!",
    }.items():
        (tree / name).write_bytes(data)
    (tree / "run").chmod(0o4755)
    (tree / "sub/link").symlink_to("../blob")
    result = copy("my tree", "new/place")
    assert result == {"path": f"{there}/new/place", "replaced": 0, "files": 5, "bytes": len(BLOB) + 4}
    assert (contents(there / "new/place"), os.listdir(there)) == (contents(tree), ["new"])
    assert (there / "new/place/run").stat().st_mode & 0o7777 == 0o755


def test_nothing_is_replaced_without_overwrite_and_nothing_else_is_removed(way):
    here, there, copy = way
    for folder, names in ((here, "ab"), (there, "bc")):
        for name in names:
            (folder / name).write_text(folder.name)
    (there / "b").chmod(0o600)
    before = contents(there)
    assert {copy(".", ".")["code"], copy("a", "b")["code"], copy("b", ".")["code"]} == {"REMOTE_EXISTS"}
    assert copy(".", "b", overwrite=True)["code"] == "REMOTE_EXISTS"
    assert contents(there) == before
    assert copy(".", ".", overwrite=True)["replaced"] == 1
    assert (contents(there), (there / "b").stat().st_mode & 0o777) == (before | contents(here), 0o600)
    inode = (there / "b").stat().st_ino
    assert (copy(".", ".", overwrite=True)["replaced"], (there / "b").stat().st_ino) == (0, inode)
    assert copy("a", "into/")["path"] == f"{there}/into/a"


def test_links_lead_nowhere_else(way, tmp_path):
    here, there, copy = way
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("kept")
    (here / "tree/sub").mkdir(parents=True)
    (here / "tree/file").write_text("new")
    links = {"absolute": outside, "up": "../..", "self": ".", "chain": "self/..", "sub/up": "../../x"}
    for name, target in links.items():
        (here / "tree" / name).symlink_to(target)
    os.mkfifo(here / "tree/pipe")
    (there / "file").symlink_to(outside / "file")
    (there / "sub").symlink_to(outside)
    assert "is a link" in copy("tree", ".", overwrite=True)["error"]
    (there / "sub").unlink()
    assert set(copy("tree", ".", overwrite=True)["left_out"]) == {*links, "pipe"} - {"self"}
    assert contents(there) == {"file": b"new", "self": ".", "sub": None}
    assert contents(outside) == {"file": b"kept"}
    assert copy("tree/pipe", "pipe")["code"] == "REMOTE_DENIED"


def test_a_cut_connection_leaves_nothing(way, box):
    here, there, copy = way
    for folder, data in ((here, BLOB), (there, b"old")):
        for name in "ab":
            (folder / name).write_bytes(data)
    with box.cut_off(1_000_000):
        assert copy(".", ".", overwrite=True)["code"] == "REMOTE_DISCONNECTED"
    wait_until(lambda: len(os.listdir(there)) == 2)
    assert contents(there) == {"a": b"old", "b": b"old"}


def test_limits_and_exclude(way, monkeypatch):
    here, there, copy = way
    (here / "deep/build").mkdir(parents=True)
    for name in ("deep/build/a", "deep/a.pyc", "deep/top", "top"):
        (here / name).touch()
    os.truncate(here / "deep/build/a", 513 << 20)
    result = copy(".", ".")
    assert (result["code"], "512 MiB" in result["error"], contents(there)) == ("REMOTE_TOO_LARGE", True, {})
    assert copy(".", ".", exclude=["build/", "*.pyc", "./top"])["files"] == 1
    assert set(contents(there)) == {"deep", "deep/top"}
    copy(".", "some", exclude=["a", "top/", "*.pyc", "!./deep/a.pyc"])
    assert set(contents(there / "some")) == {"deep", "deep/build", "deep/a.pyc", "deep/top", "top"}
    monkeypatch.setattr(manifest, "MAX_ENTRIES", 2)
    assert copy(".", "again", exclude="build")["code"] == "REMOTE_TOO_LARGE"
    assert copy("missing", "x")["code"] == "REMOTE_FILE"


@pytest.mark.parametrize(
    ("pattern", "excluded"),
    [
        ("**/keys", ["keys", "a/keys"]),
        ("**/keys/**", ["keys/k"]),
        ("a/*.md", ["a/x.md"]),
        ("a/**/*.md", ["a/x.md", "a/b/x.md"]),
        ("/keys", ["keys"]),
        ("b/**", []),
    ],
)
def test_a_pattern_with_a_slash(pattern, excluded):
    names = ("keys", "a/keys", "keys/k", "a/x.md", "a/b/x.md")
    assert [name for name in names if trees.matches(name, pattern)] == excluded


def test_exclude_means_what_it_does_to_git(tmp_path):
    draw, top = random.Random(0), tmp_path / "tree"
    for name in ("a/a/a", "a/a/b.x", "a/b", "a/c/b/a", "b/a", "b/b.x", "c", "b.x"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    git = ["git", "--git-dir", tmp_path / "git", "--work-tree", top]
    subprocess.run([*git, "init", "-q"], check=True)

    def pattern():
        steps = "/".join(draw.choices(["a", "b", "c", "*", "**", "*.x", "[ab]"], k=draw.choice([1, 1, 2, 3])))
        return draw.choice(["", "", "!", "/", "!/"]) + steps + draw.choice(["", "", "/"])

    for _ in range(200):
        patterns = [pattern() for _ in range(draw.randint(1, 4))]
        others = [*git, "ls-files", "--others", *(f"--exclude={each}" for each in patterns)]
        kept = [name for name, _ in trees.walk(str(top), patterns, None) if (top / name).is_file()]
        assert sorted(kept) == subprocess.check_output(others, cwd=top, text=True).split(), patterns


@pytest.mark.parametrize("undo_fails", [False, True])
def test_a_rename_that_fails_loses_no_file(tmp_path, monkeypatch, undo_fails):
    (top := tmp_path / "top").mkdir()
    (top / "a").write_text("old")
    (tmp_path / "spool").write_text("newnew")
    rename = os.rename

    def failing(source, target):
        if target.endswith("/b") or (undo_fails and source.endswith(".old")):
            raise OSError(errno.EIO, "made to fail")
        rename(source, target)

    monkeypatch.setattr(os, "rename", failing)
    monkeypatch.setattr("sys.argv", ["", "mark"])
    monkeypatch.setattr("signal.pthread_sigmask", lambda *_: None)
    entries = [["", "folder", 0o755, 0, ""], *([name, "file", 0o644, 3, ""] for name in "ab")]
    job = {"path": str(top), "workdir": None, "roots": ["/"], "entries": entries, "overwrite": True}
    with pytest.raises(Failure if undo_fails else OSError, match="made to fail"):
        trees.unpack(job | {"descriptor": os.open(tmp_path / "spool", os.O_RDONLY)})
    assert contents(top)[".dsh-mark/1.old" if undo_fails else "a"] == b"old"
    assert undo_fails or os.listdir(top) == ["a"]


def test_the_hosts_permissions_and_roots(box):
    box.world.write("file")
    (box.root / "out").symlink_to(box.home)
    for path in ("../x", "out/x", "~"):
        assert box.upload("file", path)["code"] == box.download(path, "got")["code"] == "REMOTE_DENIED"
    box.entry.update(allow_write=False)
    assert "allow_write" in box.upload("file", "x")["error"]
    box.entry.update(allow_read=False, allow_write=True)
    assert "allow_read" in box.download("x", "got")["error"]
    box.world.hermes["TERMINAL_SETTINGS"] = lambda: {"env_type": "docker"}
    assert "allow_host" in box.upload("file", "x")["error"]
    box.world.hermes["TERMINAL_SETTINGS"] = lambda: {"env_type": "local"}
    box.world.config["agent"] = {"disabled_toolsets": ["file"]}
    assert "file toolset" in box.upload("file", "x")["error"]
    assert (os.listdir(box.root), os.listdir(box.world.workspace)) == (["out"], ["file"])


@pytest.mark.parametrize("confined", [False, True])
def test_secrets_stay_here(box, confined):
    world = box.world
    if confined:
        world.confine()
    world.hermes["READ_DENIED"] = lambda path: path.endswith("/.env")
    world.settings["hide"] = ["private", "*.secret"]
    secrets = ("~/.ssh/id", "~/.netrc", "~/hermes/auth.json", ".env", "private/key", "deep/a.secret")
    paths = [world.write(name, "made-up") for name in secrets]
    world.write("code", "open")
    (world.workspace / "link").symlink_to(paths[0])
    for path in (*paths, "link", "private"):
        assert box.upload(path, "got")["code"] == "REMOTE_DENIED", path
    assert set(box.upload(".", ".")["left_out"]) == {".env", "private", "deep/a.secret", "link"}
    assert contents(box.root) == {"code": b"open", "deep": None}
    box.upload("~", "home")
    assert b"made-up" not in contents(box.root).values()


def test_a_copy_neither_sheds_masks_nor_writes_them(box):
    (box.root / ".env").write_text("key = sk-fake-0123456789")
    box.world.write("seen", box.read(".env")["content"])
    assert box.upload("seen", ".env", overwrite=True)["code"] == "REMOTE_MASKED"
    (box.root / "config").write_text("key = sk-fake-0123456789")
    box.world.write("a", "first")
    box.world.write("config", box.read("config")["content"])
    assert (box.upload(".", ".", overwrite=True)["code"], (box.root / "a").exists()) == (
        "REMOTE_MASKED",
        False,
    )
    box.world.hermes["REDACT_OUTPUT"] = lambda text, command: (
        text.replace("a1B2", "*") if ".env" in command else text
    )
    assert "same name" in box.download(".env", "notes.txt")["error"]
    assert box.download(".env", ".")["files"] == 1
    (box.root / "link.env").symlink_to("config")
    assert "same name" in box.download("link.env", "notes.txt")["error"]
    (box.root / "in.env").mkdir()
    (box.root / "in.env/file").touch()
    assert "same name" in box.download("in.env", "folder")["error"]


def test_no_mask_replaces_a_secret_at_either_end(way):
    here, there, copy = way
    key = "key = sk-fake-0123456789\n"
    for name in "ab":
        (there / name).write_text(key)
    (here / "a").write_text(f"{key}call(first,...rest)\n")
    (here / "b").write_text("key = sk-***\n")
    before = contents(there)
    result = copy(".", ".", overwrite=True)
    assert (result["code"], f"{there}/b holds" in result["error"]) == ("REMOTE_MASKED", True)
    assert contents(there) == before
    assert copy(".", ".", overwrite=True, exclude="b")["replaced"] == 1


def test_without_consent_for_some_files_the_model_learns_how_to_copy_the_rest(way, box):
    here, there, copy = way
    box.world.hermes["IS_INSTRUCTIONS"] = lambda path, task_id: path.endswith("AGENTS.md")
    box.world.hermes["ASK_FOR_INSTRUCTIONS"] = lambda paths, task_id: "Do NOT retry." if paths else None
    for name in ("AGENTS.md", "code"):
        (here / name).touch()
    assert ("in exclude" in copy(".", ".")["error"], contents(there)) == (True, {})
    assert copy("AGENTS.md", ".")["error"] == "Do NOT retry."
    assert copy(".", ".", exclude="AGENTS.md")["files"] == 1


def test_hermes_write_rules_refuse_the_whole_download(box):
    for name in ("a", "denied"):
        (box.root / name).touch()
    box.world.hermes["WRITE_DENIED"] = lambda path: path.endswith("denied") and "Write denied"
    assert (box.download(".", "got")["code"], contents(box.world.workspace)) == ("REMOTE_DENIED", {})
    box.world.settings["hold"] = True
    assert "held for review" in box.download("a", "a")["error"]


@pytest.mark.parametrize("how", ["backend", "enforce", "enforce_files"])
def test_a_download_stays_within_the_boundary(box, how):
    world = box.world
    world.confine() if how == "backend" else world.settings.update({how: True})
    subprocess.run(["git", "init", "-q", world.workspace], check=True)
    (world.home / "other").mkdir()
    (world.workspace / "out").symlink_to(world.home / "other")
    (box.root / "file").write_text("new")
    for path in ("~/other/file", "out/file", ".git/hooks/pre-commit", "~/.profile"):
        assert box.download("file", path, overwrite=True)["code"] == "REMOTE_DENIED", path
    assert box.download("file", "results/")["path"] == f"{world.workspace}/results/file"
    assert (contents(world.workspace / "results"), contents(world.home / "other")) == ({"file": b"new"}, {})


def test_a_confined_download_names_all_that_must_be_excluded_at_once(box):
    box.world.confine()
    for folder in (box.world.workspace, box.root):
        subprocess.run(["git", "init", "-q", folder], check=True)
    (box.root / "file").write_text("new")
    error = box.download(".", ".", overwrite=True)["error"]
    closed = re.findall(r"/(\.git/[\w/.-]+)", error)
    assert ({".git/config", ".git/hooks"} <= set(closed), "sample" in error) == (True, False), error
    assert "error" not in box.download(".", ".", overwrite=True, exclude=closed)
    assert (box.world.workspace / "file").read_text() == "new"


def test_a_confined_download_reaches_folders_that_the_sandbox_has_mounted(box):
    box.world.confine()
    box.world.write("apps/web/prod.env", "made-up")
    box.world.write("apps/web/code", "old")
    (box.root / "apps/web/new").mkdir(parents=True)
    for name in ("top", "apps/web/code", "apps/web/new/file"):
        (box.root / name).write_text("new")
    assert box.download(".", ".", overwrite=True)["replaced"] == 1
    assert contents(box.world.workspace) == contents(box.root) | {"apps/web/prod.env": b"made-up"}


def test_a_confined_download_names_what_the_host_may_run(box):
    box.world.confine()
    subprocess.run(["git", "init", "-q", box.root], check=True)
    (box.root / ".git/hooks/pre-commit").write_text("echo")
    assert "got/.git/hooks/pre-commit" in box.download(".", "got")["hint"]


def test_a_confined_upload_has_gits_configuration_unless_that_holds_a_token(box):
    box.world.confine()
    subprocess.run(["git", "init", "-q", box.world.workspace], check=True)
    assert "left_out" not in box.upload(".", "plain")
    assert "repositoryformatversion" in (box.root / "plain/.git/config").read_text()
    add = ["git", "remote", "add", "origin", "https://me:made-up@example.com/x"]
    subprocess.run(add, cwd=box.world.workspace, check=True)
    assert list(box.upload(".", "other")["left_out"]) == [".git/config"]


def test_held_changes_are_sent_and_a_download_is_held(box):
    world = box.world
    world.confine()
    world.settings["hold"] = True
    world.hermes["PROVIDERS"] = object()
    subprocess.run(["git", "init", "-q", world.workspace], check=True)
    world.write("code", "old")
    before = contents(world.workspace)
    world.sh("echo held > code")
    assert "left_out" not in box.upload(".", ".")
    assert contents(box.root) == before | {"code": b"held\n"}
    (box.root / "code").write_text("remote")
    (box.root / "result").write_text("42")
    assert box.download(".", ".", overwrite=True, exclude=[".git"])["replaced"] == 1
    assert (world.sh("cat code result; ls -A"), contents(world.workspace)) == (
        "remote42.git\ncode\nresult",
        before,
    )
    assert "sandbox's own" in box.download("result", "/tmp/result")["hint"]
    assert world.sh("cat /tmp/result") == "42"


@pytest.mark.parametrize(
    "names",
    [["../x"], ["/etc"], ["a/b"], ["link", "link/x"], ["a", "a"], ["."], [""], ["folder", "folder//x"]],
)
def test_a_list_from_the_other_end_cannot_lead_out(names):
    listed = [[name, name if name in ("link", "folder") else "file", 0o644, 0, "."] for name in names]
    with pytest.raises(SandboxError, match="unsafe"):
        manifest.read([["", "folder", 0o755, 0, ""], *listed])
