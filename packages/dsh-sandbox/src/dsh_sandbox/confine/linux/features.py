"""Find out what this machine can confine with, and how to fix what it cannot."""

import os
import platform
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ...errors import Unavailable
from ..policy.paths import require_linux, system_program, within_any
from . import landlock, seccomp

INSTALL = (
    "Install it: `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or `sudo pacman -S bubblewrap`."
)
_APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
_NAMESPACE_TROUBLE = re.compile(r"namespace|uid map|RTM_NEW|Operation not permitted|Permission denied")
_ESSENTIAL_FLAGS = frozenset({"--json-status-fd", "--as-pid-1", "--clearenv", "--perms"})


@dataclass(frozen=True, slots=True)
class Features:
    bwrap: str
    version: str
    flags: frozenset[str]
    machine: str
    """The processor's name, as seccomp.py knows it."""
    landlock: bool
    perl: str | None
    mount: str
    user: tuple[int, int]
    """The user's id and the group's."""
    detach: tuple[str, ...] | None = ()
    """What to start bubblewrap with, so that the host's later mounts stay out. None if nothing can."""

    def missing(self) -> list[str]:
        """The protections that are weaker here than they could be."""
        gaps = {
            "a size limit on temporary folders (needs bubblewrap 0.7, not setuid)": "--size"
            not in self.flags,
            f"the system call filter (not built for {self.machine})": not seccomp.supports(self.machine),
            "the ban on nested user namespaces (needs bubblewrap 0.8)": (
                "--disable-userns" not in self.flags and not seccomp.supports(self.machine)
            ),
            "closing host Unix sockets that appear after a command starts, or that were bound by a relative "
            "path or in another network namespace (needs Landlock ABI 9)": not self.landlock,
            "keeping out a file system that the host mounts while a command runs, which would be writable "
            "(needs unshare from util-linux 2.35, allowed to make a user namespace)": self.detach is None,
        }
        return [gap for gap, is_missing in gaps.items() if is_missing]


def find(search_path: str, untrusted: Sequence[str] = ()) -> Features:
    """Use the first `bwrap` on the search path, unless it lies in a folder that commands can write to."""
    require_linux()
    bwrap = shutil.which("bwrap", path=":".join(filter(os.path.isabs, search_path.split(":"))))
    if not bwrap:
        raise Unavailable("bubblewrap (bwrap) is not on PATH.", INSTALL)
    folder = os.path.realpath(os.path.dirname(bwrap))
    if within_any(folder, untrusted) or within_any(os.path.realpath(bwrap), untrusted):
        raise Unavailable(
            f"The first bwrap on PATH, {bwrap}, lies in the workspace, where a command may have put it.",
            "Remove it, or take its folder off PATH.",
        )
    return _probe(bwrap, os.stat(bwrap).st_ctime_ns)


@lru_cache(maxsize=8)
def _probe(bwrap: str, _changed_ns: int) -> Features:
    version = re.fullmatch(r"bubblewrap (\S+)\s*", _ask(bwrap, "--version"))
    flags = set(re.findall(r"--[a-z0-9-]+", _ask(bwrap, "--help")))
    if not version or not flags >= _ESSENTIAL_FLAGS:
        raise Unavailable(f"{bwrap} is not bubblewrap 0.6.1 or later.", INSTALL)
    if os.stat(bwrap).st_mode & stat.S_ISUID:
        flags -= {"--size", "--disable-userns", "--overlay"}
    # A 32-bit system on a 64-bit kernel makes calls that the filter does not know.
    machine = platform.machine() if sys.maxsize > 2**32 else "a 32-bit system"
    return Features(
        bwrap,
        version[1],
        frozenset(flags),
        machine,
        landlock=landlock.closes_sockets(),
        perl=system_program("perl"),
        mount=system_program("mount") or "mount",
        user=(os.getuid(), os.getgid()),
        detach=_detach(bwrap),
    )


def _detach(bwrap: str) -> tuple[str, ...] | None:
    """Where the host shares its mounts, as systemd does, bubblewrap lets new ones in as they are."""
    if not re.search(rb" (shared|master):\d", Path("/proc/self/mountinfo").read_bytes()):
        return ()
    words = (system_program("unshare") or "/usr/bin/unshare", "--map-current-user", "--mount")
    trial = [*words, bwrap, "--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ""]
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=20)
        return words
    return None


def _ask(bwrap: str, flag: str) -> str:
    try:
        answer = subprocess.run(
            [bwrap, flag],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"{bwrap} does not start: {error}.", INSTALL) from None
    if answer.returncode:
        raise Unavailable(f"{bwrap} is broken: {answer.stderr.strip()[-300:] or 'it says nothing'}.", INSTALL)
    return answer.stdout


def fix_for(complaint: str, root: Path = Path("/")) -> str:
    """What to do about bubblewrap's complaint, judged by the machine whose files lie under `root`."""
    if not _NAMESPACE_TROUBLE.search(complaint):
        return "Run `dsh-sandbox doctor` to find out why."
    switch = root / _APPARMOR_SWITCH.lstrip("/")
    if switch.exists() and switch.read_text().strip() == "1":
        return (
            "Ubuntu's AppArmor rule denies user namespaces. Allow them for bubblewrap alone: "
            "`echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' "
            "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
        )
    if (root / ".dockerenv").exists() or (root / "run/.containerenv").exists():
        return (
            "This container may not create user namespaces. Start it with `--security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined`, "
            "or run Hermes outside it."
        )
    return (
        "The kernel must allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`, "
        "and on Debian `sudo sysctl kernel.unprivileged_userns_clone=1`."
    )
