"""Each project's private caches, and the setting `writable`."""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_sandbox import cli

from .helpers import repository, tree, wait_until

PLACES = (".cache/tool", ".npm/_cacache", ".cargo/registry", "go/pkg/mod", ".m2/repository", ".cache/uv")


@pytest.fixture(params=["new bubblewrap", "old bubblewrap"])
def user(request, world, monkeypatch, bwrap_without):
    monkeypatch.delenv("CARGO_HOME")
    for name in ("GOPATH", "GOMODCACHE"):
        monkeypatch.delenv(name, raising=False)
    if request.param == "old bubblewrap":
        bwrap_without("--overlay")
    return world


def each(script):
    return f"for d in {' '.join(PLACES)}; do d=~/$d; {script}; done"


def dsh(capsys, *words):
    assert cli.main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def outside(world):
    return {path: state for path, state in tree(world.home).items() if not path.startswith("hermes")}


@pytest.mark.parametrize("warm", [False, True])
def test_writes_last_only_in_rw_and_never_reach_the_host(user, warm):
    for place in PLACES * warm:
        user.write(f"~/{place}/host", "host\n")
    before, count = outside(user), len(PLACES)
    user.output(each("mkdir -p $d && echo own > $d/own && echo more >> $d/host || exit"), mode="rw-workspace")
    for mode in ("ro", "preview", "ro", "rw-workspace"):
        assert user.output(each("cat $d/own && echo again > $d/own || exit"), mode=mode) == "own\n" * count
    assert user.output(each("cat $d/own")) == "again\n" * count
    # The first of the places is no package cache, and may hold anything.
    assert user.output(each("cat $d/host")) == "more\n" + ("host\n" * warm + "more\n") * (count - 1)
    assert outside(user) == before


def test_a_store_that_the_host_has_not_made_yet_is_writable(user):
    for name in ("go/bin/tool", ".cargo/bin/cargo", ".local/share/pnpm/pnpm"):
        user.write(f"~/{name}", "x")
    before, stores = outside(user), "~/go/pkg/mod ~/.cargo/registry ~/.local/share/pnpm/store"
    user.output(f"mkdir -p {stores}", mode="rw-workspace")
    user.output(f"ls {stores} ~/go/bin/tool ~/.cargo/bin/cargo ~/.local/share/pnpm/pnpm")
    assert outside(user) == before


def test_no_credential_comes_along(user):
    names = (".cargo/credentials.toml", ".m2/settings.xml", ".npm/_logs/a", ".cache/huggingface/token")
    files = [str(user.write(f"~/{name}", "fake-secret")) for name in (*names, ".gradle/gradle.properties")]
    hidden = user.write("~/.cache/pip/private", "fake-secret")
    user.settings["hide"] = ["~/.cache/pip"]
    user.rw("cd ~/.cargo; mv credentials.toml moved; ln credentials.toml linked")
    for mode in ("ro", "rw-workspace"):
        assert user.run(["grep", "-rls", "fake-secret", str(user.home), *files], mode=mode)["stdout"] == ""
    assert hidden.exists()


def test_a_checkout_has_one_set_of_caches_that_no_other_project_sees(world):
    repository(world.workspace)
    web, other = (str(world.write(name).parent) for name in ("web/file", "~/other/file"))
    world.output("touch ~/.cache/mine", mode="rw-workspace")
    assert [world.output("ls ~/.cache", workspace=each) for each in (web, other)] == ["mine\n", ""]
    assert world.output("ls ~/hermes/dsh-sandbox 2>&1 | grep -c 'No such'", mode="rw-workspace") == "1\n"


def test_what_a_project_installed_survives_the_host_getting_the_same_cache(user):
    user.output("mkdir -p ~/.cache/pypoetry/venv", mode="rw-workspace")
    user.write("~/.cache/pypoetry/host")
    for mode in ("ro", "rw-workspace"):
        assert user.output("ls ~/.cache/pypoetry", mode=mode) == "venv\n"


def test_a_link_left_in_a_cache_moves_no_mount(user):
    victim = user.write("~/victim/file").parent
    user.output(f"ln -s /oldroot{victim} ~/.cache/node", mode="rw-workspace")
    user.write("~/.cache/node/corepack/pnpm")
    assert user.output("ls ~/.cache/node/corepack", mode="rw-workspace") == "pnpm\n"
    assert os.listdir(victim) == ["file"]


def test_commands_at_once_share_a_warm_cache(user):
    for number in range(4):
        user.write(f"~/.cache/pip/{number}", "host\n")
    wait = "touch ready{0}; until [ $(ls | wc -l) = 4 ]; do sleep 0.01; done; echo own >> ~/.cache/pip/{0}"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: user.output(wait.format(number), mode="rw-workspace"), range(4)))
    assert user.output("cat ~/.cache/pip/*") == "host\nown\n" * 4


def test_without_overlays_the_caches_last_and_start_cold(world, put_on_path):
    real = shutil.which("bwrap")
    # An old bubblewrap gets its overlays from a script among its arguments.
    script = f"""
        refuse() {{ echo "bwrap: no overlay" >&2; exit 1; }}
        case "$*" in *lowerdir=*) refuse ;; esac
        [ "$1" = --args ] && grep -qa -- --overlay-src /proc/self/fd/$2 && refuse
        exec {real} "$@"
    """
    put_on_path("bwrap", script)
    world.write("~/.cache/pip/host")
    for listed in ("", "pip\n"):
        assert world.output("ls ~/.cache; mkdir -p ~/.cache/pip", mode="rw-workspace") == listed


def test_caches_false_gives_empty_ones(world):
    world.write("~/.cache/pip/host")
    world.settings["caches"] = False
    for _ in range(2):
        assert world.output("ls ~/.cache; touch ~/.cache/own", mode="rw-workspace") == ""
    assert not (world.hermes_home / "dsh-sandbox/.cache").exists()


def test_over_the_limit_the_largest_cache_goes(world):
    world.settings["max_cache_mb"] = 1
    result = world.rw("head -c 2000000 /dev/zero > ~/.cache/big; chmod 500 ~/.cache; touch ~/.npm/small")
    assert (result["exit_code"], "max_cache_mb (now 1)" in result["hint"]) == (0, True)
    assert world.output("ls ~/.npm; ls ~/.cache") == "small\n"


def test_list_clear_and_expiry(world, capsys, monkeypatch):
    projects = [str(world.write(f"~/{name}/file").parent) for name in ("a", "b é", "c", "d")]
    for project in projects:
        world.output("head -c 1000000 /dev/zero > ~/.cache/big", mode="rw-workspace", workspace=project)
    listed = dsh(capsys, "cache", "list")["caches"]
    assert [(each["project"], each["bytes"] // 10**6) for each in listed] == [(each, 1) for each in projects]
    os.utime(f"{listed[2]['folder']}/../project.json", (0, time.time() - 31 * 24 * 3600))
    monkeypatch.chdir(projects[0])
    assert dsh(capsys, "cache", "clear") == {"cleared": projects[:1]}
    assert not os.path.exists(listed[2]["folder"])
    assert cli.main(["cache", "clear", projects[1]]) == cli.main(["cache", "list"]) == 0
    cleared, row = capsys.readouterr().out.splitlines()
    assert (cleared, row.endswith(projects[3])) == (f"Cleared the caches of {projects[1]}.", True)
    assert dsh(capsys, "cache", "clear", "--all") == {"cleared": projects[3:]}
    assert world.output("ls ~/.cache", workspace=projects[3]) == ""


def test_caches_in_use_are_not_cleared(world, capsys):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(world.rw, "touch started; until [ -e go ]; do sleep 0.01; done")
        wait_until((world.workspace / "started").exists)
        status = cli.main(["cache", "clear", "--all"])
        world.write("go")
    assert (status, "is using" in capsys.readouterr().err, running.result()["exit_code"]) == (1, True, 0)


def test_writable_opens_more_folders_in_rw_only(world):
    folders = [world.write(f"~/{name}/old").parent for name in ("data", ".gradle")]
    protected = world.write("~/data/.envrc")
    world.settings["writable"] = ["~/data", "~/.gradle", "~/missing"]
    for mode in ("ro", "preview", "rw-workspace"):
        world.run("touch ~/data/new ~/.gradle/new; echo x > ~/data/.envrc", mode=mode)
        assert [(folder / "new").exists() for folder in folders] == [mode == "rw-workspace"] * 2
    assert protected.read_text() == ""


@pytest.mark.parametrize("folder", ["~", "~/.ssh", "~/hermes", "/usr/lib", "~/notes", "~/a/.git/hooks"])
def test_writable_overrules_no_protection(world, folder):
    for name in (".ssh/key", "notes/file", "a/.git/hooks/x"):
        world.write(f"~/{name}")
    world.settings |= {"writable": [folder], "hide": ["~/notes"]}
    assert "The setting writable names" in world.rw("true")["error"]


def test_a_link_planted_in_a_writable_folder_shows_no_secret(world, monkeypatch):
    secret = world.write("~/.config/gh/token", "fake-secret")
    world.write("~/.tool/file")
    world.settings["writable"] = ["~/.tool"]
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{world.home}/.tool/bin")
    world.output("ln -s ~/.config/gh ~/.tool/bin", mode="rw-workspace")
    assert world.run(["cat", str(secret)])["stdout"] == ""
