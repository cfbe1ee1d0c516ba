import contextlib
import os
import stat
import subprocess
import time
from pathlib import Path

import psutil


def git(folder, *words):
    identity = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    done = subprocess.run(["git", "-C", folder, *identity, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q")
    git(folder, "commit", "-q", "--allow-empty", "-m", "first")
    return folder


def python(code):
    return ["python", "-c", code]


def unique_sleep():
    """A command that no other process has."""
    return f"sleep 300.{int.from_bytes(os.urandom(4))}"


def is_running(command):
    wanted = command.replace(" ", "\0").encode() + b"\0"
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if path.read_bytes() == wanted:
                return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def leftovers():
    """This process's descriptors, threads and children."""
    children = [child.pid for child in psutil.Process().children()]
    return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), sorted(children)


def tree(root):
    """All that can be told of a folder, time stamps aside."""
    found, first_names = {}, {}

    def visit(path):
        status = path.lstat()
        name, content = str(path.relative_to(root)), None
        if path.is_symlink():
            content = os.readlink(path)
        elif path.is_dir() or path.is_file():
            path.chmod(status.st_mode | 0o500)
            if path.is_file():
                content = path.read_bytes(), first_names.setdefault(status.st_ino, name)
            else:
                for inner in sorted(path.iterdir()):
                    visit(inner)
            path.chmod(status.st_mode)
        found[name] = (stat.filemode(status.st_mode), content)

    visit(root)
    return found
