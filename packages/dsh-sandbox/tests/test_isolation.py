"""What a command cannot change, reach or use up. Every listener here is the test's own."""

import errno
import os
import platform
import pty
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dsh_sandbox.confine.linux import landlock, seccomp
from dsh_sandbox.confine.policy import known_paths

from .helpers import python, wait_until

MODES = ["ro", "rw-workspace", "preview"]


@pytest.mark.parametrize("mode", MODES)
def test_only_a_writable_workspace_is_written(world, mode):
    outside = world.write("~/notes/file", "kept")
    for target in (outside, world.home / "new", "/dev/new", "/proc/sys/kernel/hostname"):
        assert world.run(f"echo x > {target}", mode=mode)["exit_code"] != 0
    assert world.run("test -w /etc || test -w /usr || test -w /", mode=mode)["exit_code"] == 1
    assert (world.run("touch made", mode=mode)["exit_code"] == 0) == (mode != "ro")
    assert (world.workspace / "made").exists() == (mode == "rw-workspace")
    assert outside.read_text() == "kept"


@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp", "/run", "/dev/shm", "~/.cache"])
def test_temporary_folders_are_private_and_discarded(world, folder):
    path = f"{folder}/dsh-test-{os.urandom(6).hex()}"
    assert world.output(f"echo x > {path} && cat {path}") == "x\n"
    assert world.run(f"test -e {path}")["exit_code"] == 1
    assert not os.path.exists(os.path.expanduser(path))


def test_a_workspace_under_tmp_shows_nothing_else_of_it(world):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, tempfile.NamedTemporaryFile(dir="/tmp") as other:
        assert (
            world.output(f"touch made; test ! -e {other.name}", workspace=folder, mode="rw-workspace") == ""
        )
        assert world.output("ls", workspace=folder) == "made\n"
        assert world.output(f"test -e {other.name} && mktemp", workspace="/tmp").startswith("/var/tmp/")


def connects(world, family, address, **args):
    code = f"import socket; print(socket.socket(socket.{family}).connect_ex({address!r}))"
    return world.output(python(code), **args) == "0\n"


def test_the_network_is_off_unless_asked_for(world):
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert not connects(world, "AF_INET", server.getsockname())
        assert connects(world, "AF_INET", server.getsockname(), network=True)


def test_the_resolver_stub_under_run_comes_back(world):
    stub = world.write("~/run/systemd/stub-resolv.conf", "nameserver 127.0.0.53")
    link = world.write("~/etc/other").with_name("resolv.conf")
    link.symlink_to("../run/systemd/stub-resolv.conf")
    world.settings["hide"] = ["~/run"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(known_paths, "RESOLVER", str(link))
        assert world.output(f"cat {link}", network=True) == stub.read_text()
        assert world.run(f"cat {link}")["exit_code"] == 1


@pytest.fixture
def listen(world, monkeypatch):
    """Listen on a Unix socket at a short path that the sandbox can see."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        world.workspace = Path(folder)

        def start(address):
            server.bind(address)
            server.listen()
            return address

        yield start


@pytest.mark.parametrize("kernel", ["this", "old"])
@pytest.mark.parametrize(
    "args", [{}, {"mode": "rw-workspace", "network": True}, {"domains": ["example.test"]}]
)
def test_host_sockets_are_closed(world, listen, request, kernel, args):
    if kernel == "old":
        request.getfixturevalue("old_kernel")
    path = listen(f"{world.workspace}/host socket")
    assert not connects(world, "AF_UNIX", path, **args)
    os.rename(path, moved := f"{path}2")
    assert not connects(world, "AF_UNIX", moved, **args)


def test_a_socket_made_after_the_start_is_closed_or_check_admits_it(world, listen):
    code = (
        "import os, socket; open('started', 'w')\nwhile not os.path.exists('ready'): pass\n"
        "print(socket.socket(socket.AF_UNIX).connect_ex('late'))"
    )
    with ThreadPoolExecutor() as pool:
        running = pool.submit(world.output, python(code), mode="rw-workspace")
        wait_until((world.workspace / "started").exists)
        listen(f"{world.workspace}/late")
        world.write("ready")
    assert running.result() == (f"{errno.EACCES}\n" if landlock.closes_sockets() else "0\n")
    assert ("Landlock" in str(world.call(action="check").get("missing"))) != landlock.closes_sockets()


def test_abstract_sockets_are_closed(world, listen, old_kernel):
    assert not connects(world, "AF_UNIX", listen(f"\0dsh-test-{os.urandom(6).hex()}"))


def test_host_processes_and_capabilities_are_gone(world):
    assert world.output("cd /proc; echo [0-9]*") == "1 2\n"
    status = dict(
        line.split(":\t") for line in world.output("grep -E '^(Cap|NoNew)' /proc/self/status").splitlines()
    )
    assert status.pop("NoNewPrivs") == "1"
    assert {int(value, 16) for value in status.values()} == {0}


def test_the_terminal_is_out_of_reach(world):
    keyboard, screen = pty.openpty()
    script = "test -t 0 || test -t 1 || test -t 2 || true > /dev/tty || echo detached > verdict"
    command = [
        "setsid",
        "--ctty",
        "--wait",
        "dsh-sandbox",
        "run",
        "--mode",
        "rw-workspace",
        "--",
        "sh",
        "-c",
        script,
    ]
    subprocess.run(command, cwd=world.workspace, stdin=screen, stdout=screen, stderr=screen, check=True)
    os.close(keyboard)
    os.close(screen)
    assert (world.workspace / "verdict").read_text() == "detached\n"


def test_a_processor_that_has_no_filter_keeps_every_other_promise(world, monkeypatch):
    monkeypatch.setattr(seccomp, "supports", lambda machine: False)
    result = world.call(action="check")
    assert (result["enforcement"], "system call filter" in result["missing"][0]) == ("partial", True)
    assert (len(result["verified"]), "no nested user namespaces" in result["verified"]) == (10, True)


def test_dangerous_system_calls_are_refused(world):
    # Arguments with which each call would succeed, or fail in another way, if it got through.
    calls = {
        ("unshare", 0x10000000): errno.EPERM,
        ("clone", 0x10000200): errno.EPERM,
        ("keyctl", 9999): errno.EPERM,
        ("ptrace", 9999, 0): errno.EPERM,
        ("bpf", 9999): errno.EPERM,
        ("ioctl", -1, 0x5412): errno.EPERM,
        ("ioctl", -1, 0x1_0000_5412): errno.EPERM,
        ("ioctl", -1, 0x5413): errno.EBADF,
        ("socket", 17, 3, 0): errno.EAFNOSUPPORT,
        ("io_uring_setup", 0, 0): errno.ENOSYS,
        ("clone3", 0, 0): errno.ENOSYS,
    }
    numbered = [(seccomp.number(name, platform.machine()), *rest) for name, *rest in calls]
    code = (
        f"import ctypes; libc = ctypes.CDLL(None, use_errno=True)\nfor call in {numbered}:\n"
        "    libc.syscall(*map(ctypes.c_long, call)); print(ctypes.get_errno())"
    )
    assert list(map(int, world.output(python(code)).split())) == list(calls.values())


def test_system_call_numbers_agree_with_the_kernel_headers():
    names = [*seccomp._REFUSED, *seccomp._ABSENT, *seccomp._OTHERS]
    headers = {platform.machine(): "sys/syscall.h", "aarch64": "asm-generic/unistd.h"}
    for machine, header in headers.items():
        source = f"#define __ARCH_WANT_SYS_CLONE3\n#include <{header}>\n" + " ".join(
            f"__NR_{n}" for n in names
        )
        expanded = subprocess.check_output(["gcc", "-E", "-P", "-"], input=source, text=True).split()
        assert list(map(int, expanded[-len(names) :])) == [seccomp.number(name, machine) for name in names]


@pytest.mark.parametrize(
    ("setting", "value", "cmd"),
    [
        ("max_memory_mb", 200, python("bytearray(400 << 20)")),
        ("max_file_mb", 1, "head -c 2000000 /dev/zero > /tmp/big"),
        ("max_file_mb", 1, python("open('/tmp/big', 'wb').write(bytes(2_000_000))")),
        ("max_tmpfs_mb", 1, "head -c 2000000 /dev/zero > /tmp/big"),
        ("max_tmpfs_mb", 1, "head -c 2000000 /dev/zero > ~/.cache/big"),
        ("max_processes", 20, "for i in $(seq 40); do sleep $NAP & done; wait"),
        (
            "max_processes",
            20,
            python("import os; [p.close() for p in [os.popen('exec sleep $NAP') for _ in range(40)]]"),
        ),
    ],
)
def test_hitting_a_limit_is_named(world, setting, value, cmd):
    assert world.output(cmd, env={"NAP": "0"}) == ""
    world.settings[setting] = value
    result = world.run(cmd, env={"NAP": "50"})
    assert result["exit_code"] != 0
    assert f"{setting} (now {value})" in result["hint"]


def test_zero_lifts_a_limit(world):
    world.settings.update(max_memory_mb=0, max_file_mb=0, max_processes=0, max_tmpfs_mb=0)
    assert world.output("ulimit -d; ulimit -f") == subprocess.check_output(
        "ulimit -d; ulimit -f", shell=True, text=True
    )


_MOUNT_MEANWHILE = """
import os, subprocess
from dsh_sandbox import *

def mount(said):
    subprocess.run("mount -t tmpfs -o size=1m late late && touch mounted", shell=True, check=True)

here = os.getcwd()
request = Request("echo ready; until [ -e mounted ]; do sleep 0.01; done; touch late/made", here, here)
outcome = run(make_plan(request, Machine.current([]), Settings()), Streams(mount, len))
print(outcome.exit_code, os.listdir("late"))
"""


def test_what_the_host_mounts_while_a_command_runs_is_not_writable(world):
    (world.workspace / "late").mkdir()
    # A namespace of the test's own stands for a host that shares its mounts.
    host = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount --make-rshared / && exec "$@"', "sh"]
    done = subprocess.run(
        [*host, *python(_MOUNT_MEANWHILE)], cwd=world.workspace, capture_output=True, text=True
    )
    assert done.stdout == "1 []\n", done.stderr
