"""The sandbox's tests again, on each pinned bubblewrap, as root and as an ordinary user."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

FILES = (
    *("isolation", "secrets", "workspace", "running", "ordinary_jobs", "preview", "domains"),
    *("git", "guard", "caches"),
)
NOBODY = 65534


def as_nobody(checkout, scratch):
    """Root's Python may lie in a folder that others cannot enter, so the run gets its own view of that."""
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, checkout)]
    # A closed folder on PATH would turn each "not found" into "Permission denied".
    searched = [Path(each, "program").resolve() for each in os.get_exec_path()]
    parents = {above for path in (*needed, *searched) for above in path.parents if above.exists()}
    closed = {above for above in parents if not above.stat().st_mode & 0o001}
    view = [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    for path in needed:
        view += [word for above in reversed(path.parents[:-1]) for word in ("--dir", above)]
        view += ["--ro-bind", path, path]
    os.chown(scratch, NOBODY, NOBODY)
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", *view, *user]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["0.8.0", "0.12.0"])
@pytest.mark.parametrize("user", ["root", "nobody"] if os.getuid() == 0 else ["this user"])
def test_on(pytestconfig, version, user):
    checkout = pytestconfig.rootpath
    programs = Path(os.environ.get("DSH_TEST_PARTS") or checkout / ".cache/parts") / f"bwrap-{version}/bin"
    assert version in subprocess.check_output([programs / "bwrap", "--version"], text=True)
    tests = [Path(__file__).with_name(f"test_{name}.py") for name in FILES]
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        pytest_run = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-m",
            "not slow",
            "-p",
            "no:cacheprovider",
            *tests,
        ]
        variables = [
            f"PATH={programs}:{os.environ['PATH']}",
            f"HOME={scratch}",
            f"TMPDIR={scratch}",
            "LANG=C.UTF-8",
        ]
        prefix = as_nobody(checkout, scratch) if user == "nobody" else []
        done = subprocess.run(
            [*prefix, "env", "-i", *variables, *pytest_run], cwd=scratch, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
