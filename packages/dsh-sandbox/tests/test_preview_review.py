"""What a person reads of a preview and does with it, in a shell and in a chat."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_sandbox import cli, plugin
from dsh_sandbox.confine.preview import log

from .helpers import git, tree, wait_until
from .previewing import act, checkout, on_host, preview

INSTALL = "mkdir -p node_modules/x; (cd node_modules/x; seq 150 | xargs touch; echo dependency > 1)"


@pytest.fixture
def main(world, monkeypatch, capfd):
    monkeypatch.chdir(world.workspace)
    return lambda *words: (cli.main(["preview", *words]), *capfd.readouterr())


@pytest.fixture
def night(world):
    world.write(".gitignore", "node_modules/\n")
    checkout(world)
    script = f"{INSTALL}; echo held > a; git commit -qam 'Fix a'; rm b; mkdir z; echo run > z/.envrc"
    return preview(world, script)


def test_a_piped_diff_is_a_patch_and_then_a_summary(world, main, night):
    world.write("b", "mine\n")
    code, out, _ = main("diff", night)
    patch, _, summary = out.partition("# Preview ")
    names = [line.split()[2] for line in patch.splitlines() if line.startswith("diff ")]
    assert (code, out.startswith("diff --git"), names) == (0, True, ["a/z/.envrc", "a/a", "a/b"])
    first, *files, commit, ref, folded, _ = summary.splitlines()
    assert first.endswith(": 1 added, 1 modified, 1 deleted, 1 commit, 1 folded tree.")
    assert files == [
        "# A z/.envrc (the host may execute or obey it)",
        "# M a",
        "# D b (conflict: the host has changed it too)",
    ]
    assert (commit.endswith(": Fix a"), ref.startswith("# Ref: main moves")) == (True, True)
    assert folded == "# Folded node_modules/: 150 added, 0 modified, 0 deleted"
    copy = shutil.copytree(world.workspace, world.home / "copy")
    git(copy, "apply", str(world.write("~/patch", out)))
    assert git(copy, "status", "--short") == " M a\n D b\n?? z/\n"


def test_folded_trees_open_with_all_or_by_name(world, main, night):
    result = world.run("true", preview=night)
    assert (result["changes"]["added"], result["counts"]["added"]) == (["z/.envrc"], 151)
    assert "+dependency" not in act(world, "diff", night)["diff"]
    for words in (["--all"], ["node_modules"], ["node_modules/x/1"]):
        out = main("diff", night, *words)[1]
        assert ("+dependency" in out, "Folded" in out, "+held" in out) == (True, False, words == ["--all"])


@pytest.mark.parametrize("is_checkout", [True, False])
@pytest.mark.parametrize("rules", ["build/\n", "\ufeffbuild/\r\n"])
def test_only_the_hosts_ignore_rules_fold_and_never_a_file_that_matters(world, is_checkout, rules):
    world.write(".gitignore", rules)
    world.write("build/tracked")
    if is_checkout:
        git(checkout(world), "add", "-f", "build/tracked")
    script = "mkdir src; echo src >> .gitignore; echo '*' > src/.gitignore; cd build"
    result = world.run(f"{script}; echo x | tee tracked out .envrc ../src/x", mode="preview")
    assert result["changes"]["added"] == ["build/.envrc", "src/.gitignore", "src/x"]
    assert ("build/tracked" in result["changes"]["modified"], len(result["folded"])) == (is_checkout, 1)


def test_the_folders_of_tools_that_ignore_themselves_fold_by_name(world):
    world.write(".tox/tracked")
    checkout(world)
    script = "mkdir -p .venv/lib sub/.pytest_cache; echo x | tee .venv/lib/x .venv/.envrc sub/.pytest_cache/x"
    result = world.run(f"{script} sub/.venv .tox/tracked", mode="preview")
    assert result["changes"] == {
        "added": [".venv/.envrc", "sub/.venv"],
        "modified": [".tox/tracked"],
        "deleted": [],
    }
    assert [line.split()[1] for line in result["folded"]] == [".venv/:", "sub/.pytest_cache/:"]


def test_a_file_that_the_user_adds_to_a_deleted_folder_is_kept_as_the_conflict_says(world, main):
    world.write("build/sub/out")
    preview_id = preview(world, "rm -r build")
    world.write("build/sub/mine")
    assert "changed build/sub/mine after" in main("apply", preview_id)[2]
    assert (main("discard", preview_id, "build/sub/mine")[0], main("apply", preview_id)[0]) == (0, 0)
    assert os.listdir(world.workspace / "build/sub") == ["mine"]


def test_a_terminal_gets_the_summary_first_and_colour_but_no_escapes_of_the_files(world, main, monkeypatch):
    world.write("a", "-- old\n")
    preview_id = preview(world, r"printf 'new\033[2J\n' > a")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = main("diff", preview_id)[1]
    assert out.startswith(f"Preview {preview_id} of ")
    assert out.endswith("\x1b[31m--- old\x1b[m\n\x1b[32m+new\\x1b[2J\x1b[m\n")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in main("diff", preview_id)[1]


def test_what_only_a_commit_changes_is_named(world, main):
    checkout(world)
    preview_id = preview(world, "echo hidden > a; git commit -qam x; echo a > a")
    assert "The commits change a, which is not in this diff." in main("diff", preview_id)[1]


def test_apply_one_file_then_the_rest_and_undo_both(world, main, night, monkeypatch):
    def files():
        return {path: its for path, its in tree(world.workspace).items() if not path.startswith(".git/")}

    start = files()
    assert "Still held: 1 added, 0 modified, 1 deleted, 1 commit" in main("apply", night, "./a")[1]
    one = files()
    assert {path for path, _ in one.items() ^ start.items()} == {"a"}
    code, out, err = main("apply", night)
    assert (code, "Still held" in out, "made z/.envrc" in err) == (0, False, True)
    assert main("list")[1].endswith("applied, and can be undone\n")
    assert len(os.listdir("node_modules/x")) == 150
    for expected in (one, start):
        assert main("undo", night)[0] == 0
        assert files() == expected
    assert (
        git(world.workspace, "status", "--short") + git(world.workspace, "log", "-1", "--format=%s")
        == "files\n"
    )
    assert json.loads(main("undo", night, "--json")[1])["code"] == "SANDBOX_NOTHING_TO_UNDO"


def test_undo_refuses_where_the_user_has_changed_the_file_since(world, main):
    preview_id = preview(world, "mkdir d; echo held | tee a d/b")
    main("apply", preview_id)
    world.write("a", "mine\n")
    world.write("d/mine")
    before = tree(world.workspace)
    code, _, err = main("undo", preview_id)
    assert (code, "changed a after" in err, tree(world.workspace)) == (1, True, before)
    world.write("a", "held\n")
    assert main("undo", preview_id)[0] == 0
    assert sorted(tree(world.workspace)) == [".", "d", "d/mine"]


def test_paths_start_from_the_current_folder_and_a_wrong_one_does_nothing(world, main, monkeypatch):
    world.write("sub dir/é", "old\n")
    preview_id = preview(world, "echo x | tee é 'sub dir/é' other")
    for wrong in ("missing", "", "../outside"):
        for word in ("apply", "discard"):
            code, _, err = main(word, preview_id, "other", wrong)
            assert (code, "has no change at" in err) == (2, True)
    monkeypatch.chdir("sub dir")
    assert main("discard", preview_id, "é")[0] == 0
    monkeypatch.chdir(world.home)
    assert main("apply", preview_id, "é")[0] == 0
    assert (sorted(os.listdir(world.workspace)), world.write("x").with_name("é").read_text()) == (
        ["sub dir", "é"],
        "x\n",
    )
    assert world.run("cat 'sub dir/é'", preview=preview_id)["stdout"] == "old\n"


def test_an_ignored_tree_that_both_sides_built_does_not_block_the_rest(world, night):
    on_host(world, "mkdir -p node_modules/x; echo mine > node_modules/x/1")
    assert "ignored folder node_modules/" in act(world, "apply", night)["hint"]
    assert (os.listdir(world.workspace / "node_modules/x"), (world.workspace / "b").exists()) == (
        ["1"],
        False,
    )


def test_a_file_that_the_user_moves_while_sed_edits_it_is_a_conflict(world):
    world.write("a", "old\n")
    go = world.write("~/signals/wait")
    with ThreadPoolExecutor() as pool:
        script = f"sed -i 's/old/new/; e touch begun; while test -e {go}; do sleep 0.01; done' a"
        running = pool.submit(preview, world, script)
        wait_until(lambda: list(world.hermes_home.glob("*/previews/*/upper/begun")))
        on_host(world, "mv a moved")
        go.unlink()
    assert "changed a after" in act(world, "apply", running.result())["error"]
    assert os.listdir(world.workspace) == ["moved"]


def test_a_long_repetitive_file_gets_a_patch(world):
    world.write("a", "x\ny\n" * 30_000)
    preview_id = preview(world, "sed -i '0~1000s/y/z/' a")
    assert act(world, "diff", preview_id)["diff"].count("\n+z\n") == 60


def test_the_log_has_exit_codes_and_refusals(world, main):
    preview_id = preview(world, "API_TOKEN=fake-value true\ntrue")
    world.run("touch ~/x || exit 3", preview=preview_id)
    first, more, second, refused = main("log", preview_id)[1].splitlines()
    assert (first.endswith("exit 0    API_TOKEN=*** true"), more, "exit 3" in second) == (
        True,
        "    > true",
        True,
    )
    assert refused.startswith("    refused: ")
    assert [entry["exit_code"] for entry in json.loads(main("log", preview_id, "--json")[1])["log"]] == [0, 3]


@pytest.mark.parametrize(
    "command",
    [
        "git clone https://me:SECRET@example.test/x",
        "curl -H 'Authorization: Bearer SECRET' -u me:SECRET example.test",
        "DB_PASSWORD='a SECRET' tool --api-key SECRET --token=SECRET",
        """echo '{"client_secret": "SECRET"}' ghp_SECRET0123456789""",
        "echo '-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----'",
        "echo SECRET-of-the-environment",
    ],
)
def test_the_log_masks_secrets(command, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "SECRET-of-the-environment")
    assert ("SECRET" in log.masked(command), log.masked(command)[:4]) == (False, command[:4])


def test_a_chat_has_the_same_words_and_needs_no_id(world):
    assert plugin._slash("diff") == f"Nothing is held in {world.workspace}."
    first = preview(world, "echo sk-fake-0123456789 > key; echo '```' > a; seq 9000 > long")
    said = plugin._slash("diff a key")
    assert (said.startswith("````diff\nPreview "), "+sk-***" in said, "long" in said) == (True, True, False)
    assert plugin._slash("preview diff —all").endswith(f"preview diff {first}` shows all of it.")
    assert "exit 0" in plugin._slash("log")
    second = preview(world, "touch other")
    assert f"several previews: {first}, {second}" in plugin._slash("discard")
    assert (first in plugin._slash("list"), plugin._slash(f"discard {second}")) == (
        True,
        f"Discarded {second}.",
    )
    assert plugin._slash("apply a").startswith(f"Applied {first}")
    assert os.listdir(world.workspace) == ["a"]
    assert plugin._slash("undo").startswith("Undid ")
    assert (os.listdir(world.workspace), plugin._slash("undo")[:18]) == ([], "Nothing is applied")
    assert "/sandbox diff, apply or discard" in plugin._slash("undo a b")


def test_the_tools_undo_obeys_the_write_rules(world):
    act(world, "apply", preview_id := preview(world, "touch new"))
    assert act(world, "undo", preview_id, paths=["new"])["code"] == "SANDBOX_BAD_ARGS"
    world.hermes["WRITE_DENIED"] = lambda *_: "Not here."
    assert act(world, "undo", preview_id)["code"] == "SANDBOX_DENIED"
    assert os.listdir(world.workspace) == ["new"]


def test_applying_a_released_preview_leaves_the_workspace_behind_its_link_alone(world):
    preview_id = preview(world, "touch new")
    on_host(world, "mkdir -p work/work; touch fixed; chmod 400 fixed")
    (world.hermes_home / "dsh-sandbox/previews" / preview_id / "lower").symlink_to(world.workspace)
    before = tree(world.workspace)
    assert "applied" in act(world, "apply", preview_id)
    assert tree(world.workspace).items() > before.items()
