"""From settings to a frozen policy, and from that to bubblewrap's whole list of arguments."""

import dataclasses
from contextlib import closing

import pytest

from dsh_sandbox import Machine, Mode, SandboxError, Settings
from dsh_sandbox.confine.backend import Command
from dsh_sandbox.confine.linux import bwrap, seccomp
from dsh_sandbox.confine.linux.features import Features
from dsh_sandbox.confine.linux.mounts import mounts_for
from dsh_sandbox.confine.policy import GuardedFiles, Overlay, Rules, known_paths, make_policy
from dsh_sandbox.confine.policy.rules import Draft
from dsh_sandbox.confine.request import Scope
from dsh_sandbox.confine.run import find_backend

from .helpers import is_running, leftovers, unique_sleep, wait_until

NEW = Features(
    "bwrap",
    "0.12",
    frozenset({"--size", "--overlay", "--disable-userns"}),
    "x86_64",
    True,
    None,
    "mount",
    (7, 8),
)
OLD = dataclasses.replace(NEW, flags=frozenset())
UNKNOWN_PROCESSOR = dataclasses.replace(NEW, machine="riscv64")

START = "--unshare-all --unshare-user --cap-drop ALL --new-session --clearenv --die-with-parent --as-pid-1"
HOST = "--ro-bind / / --dev /dev --proc /proc"
FILTERED = f"{START} --seccomp FILTER"
HOME = """
    --tmpfs /tmp --tmpfs ~ --tmpfs ~/.cache --tmpfs ~/.config --file EMPTY ~/.gitconfig --tmpfs ~/.local
    --tmpfs ~/.npm --ro-bind-try ~/hermes/skills ~/hermes/skills
"""
READ_ONLY = "--ro-bind-try ~/project ~/project"
GIT = """
    --ro-bind-try ~/project/.git/config ~/project/.git/config
    --ro-bind-try ~/project/.git/hooks ~/project/.git/hooks
"""
WRITABLE = f"--bind ~/project ~/project --bind ~/project/.git ~/project/.git {GIT}"
# With what keeps git from adding the placeholder.
NO_ENV_FILE = f"""
    {HOME.replace("EMPTY", "TEXT")} {READ_ONLY} --ro-bind-data PLACEHOLDER ~/project/.env
    --file TEXT ~/zz/attributes --file TEXT ~/zz/ignore
"""
END = "--remount-ro /dev --remount-ro /proc --remount-ro ~"
OVERLAY = {"overlay": Overlay("/layers")}
UNLIMITED = Settings(max_tmpfs_mb=0)


@pytest.fixture
def policy_for(world, monkeypatch):
    """Makes policies on a machine that has nothing but a small HOME."""
    for name, value in {
        "PRIVATE_FOLDERS": ("/tmp",),
        "OWN_FOLDER": f"{world.home}/zz",
        "SYSTEM_TOOLCHAINS": (),
        "SYSTEM_CONFIG": str(world.hermes_home / "skills"),
        "MANAGED_HERMES": "/nowhere",
        "RESOLVER": "/nowhere",
    }.items():
        monkeypatch.setattr(known_paths, name, value)
    for path in (
        ".git/config",
        ".git/hooks/x",
        ".env",
        "AGENTS.md",
        "keys/a",
        "~/.aws/key",
        "~/hermes/skills/x",
    ):
        world.write(path)
    machine = Machine({"HOME": str(world.home), "SECRET": "x"}, (str(world.home),), (str(world.hermes_home),))

    def make(mode=Mode.READ_ONLY, network=False, domains=(), settings=UNLIMITED, **more):
        def placed(paths):
            return tuple(path.replace("~", str(world.home)) for path in paths)

        settings = dataclasses.replace(settings, hide=placed(settings.hide), expose=placed(settings.expose))
        return make_policy(Scope(str(world.workspace), mode, network, domains), machine, settings, **more)

    return make


def arguments(policy, features):
    names = {
        b"": "EMPTY",
        b"# Hidden by dsh-sandbox.\n": "PLACEHOLDER",
        seccomp.compile_filter("x86_64"): "FILTER",
    }
    words = bwrap.options(
        policy, mounts_for(policy.files), features, "/cwd", lambda data: names.get(data, "TEXT")
    )
    return [word.replace(policy.home, "~") for word in words]


@pytest.mark.parametrize(
    ("asked", "features", "expected"),
    [
        pytest.param({}, NEW, f"{FILTERED} {HOST} {HOME} {READ_ONLY} {END}", id="ro"),
        pytest.param({"mode": Mode.WRITE}, NEW, f"{FILTERED} {HOST} {HOME} {WRITABLE} {END}", id="rw"),
        pytest.param(
            {"network": True},
            NEW,
            f"{START} --share-net --seccomp FILTER {HOST} {NO_ENV_FILE} {END}",
            id="network",
        ),
        pytest.param(
            {"domains": ("a.test",)},
            NEW,
            f"{FILTERED} {HOST} {NO_ENV_FILE} {END}",
            id="domains",
        ),
        pytest.param(
            {"network": True, "settings": Settings(max_tmpfs_mb=0, allowed_domains=("a.test",))},
            NEW,
            f"{FILTERED} {HOST} {NO_ENV_FILE} {END}",
            id="the operator's domains",
        ),
        pytest.param(
            {"mode": Mode.PREVIEW, **OVERLAY},
            NEW,
            f"""{FILTERED} --uid 7 --gid 8 {HOST} {HOME}
            --overlay-src ~/project --overlay /layers/upper /layers/work ~/project {GIT} {END}""",
            id="preview",
        ),
        pytest.param(
            {"mode": Mode.PREVIEW, **OVERLAY, "settings": Settings()},
            OLD,
            f"{FILTERED} --uid 7 --gid 8 {HOST} {HOME} --bind ~/project ~/project {GIT} {END}",
            id="preview on an old bubblewrap",
        ),
        pytest.param(
            {"mode": Mode.WRITE, "guarded": GuardedFiles(("agents.md",), (), lambda path: True)},
            NEW,
            f"""{FILTERED} {HOST} {HOME} {WRITABLE}
            --ro-bind-try ~/project/AGENTS.md ~/project/AGENTS.md {END}""",
            id="guarded files",
        ),
        pytest.param(
            {"settings": Settings(max_tmpfs_mb=0, hide=("~/project/keys",), expose=("~/.aws",))},
            NEW,
            f"""{FILTERED} {HOST} {HOME.replace("~ ", "~ --ro-bind-try ~/.aws ~/.aws ")} {READ_ONLY}
            --tmpfs ~/project/keys {END} --chmod 0555 ~/project/keys""",
            id="hide and expose",
        ),
        pytest.param(
            {"settings": Settings(max_tmpfs_mb=1)},
            NEW,
            f"{FILTERED} {HOST} {HOME.replace('--tmpfs', '--size 1048576 --tmpfs')} {READ_ONLY} {END}",
            id="sized",
        ),
        pytest.param(
            {}, UNKNOWN_PROCESSOR, f"{START} --disable-userns {HOST} {HOME} {READ_ONLY} {END}", id="no filter"
        ),
    ],
)
def test_the_whole_list_of_arguments(policy_for, asked, features, expected):
    assert arguments(policy_for(**asked), features) == [*expected.split(), "--chdir", "/cwd"]


def test_only_an_old_bubblewrap_needs_an_outer_one_to_mount_the_overlay(policy_for):
    policy = policy_for(Mode.PREVIEW, **OVERLAY)
    mounts, plain = mounts_for(policy.files), policy_for()
    assert (
        bwrap.launcher(policy, mounts, NEW)
        == bwrap.launcher(plain, mounts_for(plain.files), OLD)
        == ["bwrap"]
    )
    outer = (
        "bwrap --unshare-user --uid 0 --gid 0 --cap-add ALL --die-with-parent --dev-bind / / --tmpfs /dev/pts"
    )
    overlay = [policy.workspace, policy.workspace, "", "/layers/upper", "/layers/work"]
    script = ["/bin/sh", "-c", bwrap._MOUNT_THEN_RUN, "sh", "mount", *overlay, "--", "bwrap"]
    assert bwrap.launcher(policy, mounts, OLD) == [*outer.split(), *script]


def test_a_policy_is_a_value_that_using_it_does_not_change(world, policy_for):
    policy = policy_for(Mode.WRITE, network=True)
    mounts_for(
        policy.files, programs=[str(world.home / ".aws")], sockets=[str(world.workspace / "AGENTS.md")]
    )
    assert {policy} == {policy_for(Mode.WRITE, network=True)} != {policy_for(Mode.WRITE)}
    assert not isinstance(policy.files, Draft)
    assert "SECRET" not in dict(policy.variables)
    with pytest.raises(dataclasses.FrozenInstanceError):
        policy.writable = ("/",)


@pytest.mark.parametrize("asked", [{"mode": Mode.PREVIEW}, {"mode": Mode.WRITE, **OVERLAY}])
def test_a_preview_and_its_overlay_go_together(policy_for, asked):
    with pytest.raises(SandboxError, match="overlay"):
        policy_for(**asked)


def test_no_needless_mount_is_made(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    draft = Draft()
    draft.show(str(tmp_path))
    draft.hide(str(tmp_path / "a"))
    draft.hide(str(tmp_path / "a/b"))
    assert [mount.path for mount in mounts_for(Rules(draft))] == [str(tmp_path / "a")]
    assert draft.shows(f"{tmp_path}/a2")


def test_one_sandbox_spawns_many_commands_and_closing_it_ends_them(world):
    workspace, machine, sleep = str(world.workspace), Machine.current([]), unique_sleep()
    world.write(".git/hooks/x")
    policy = make_policy(Scope(workspace, Mode.WRITE), machine, Settings())
    before = leftovers()
    with closing(find_backend(workspace, machine, Settings()).blueprint(policy).start()) as sandbox:
        sandbox.spawn(Command(tuple(sleep.split()), workspace))
        wait_until(lambda: is_running(sleep))
        endings = [
            sandbox.spawn(Command(("touch", path), workspace)).wait(len, len)
            for path in ("a", ".git/hooks/b")
        ]
    assert ([ending.exit_code for ending in endings], is_running(sleep)) == ([0, 1], False)
    assert leftovers() == before
