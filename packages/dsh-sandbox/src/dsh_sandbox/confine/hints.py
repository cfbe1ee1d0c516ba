"""Tell whether a failure looks like the sandbox's doing, and say what would allow it."""

import os
import re
import signal
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..streams import Stop
from . import places
from .launch import Ending
from .policy import Plan
from .request import Mode
from .view import Kind

_LIMITS = (
    ("max_file_mb", "file size", r"File too large|File size limit exceeded|EFBIG"),
    (
        "max_memory_mb",
        "memory",
        r"MemoryError|Cannot allocate memory|(?i:out of memory)|bad_alloc|memory exhausted"
        r"|allocation .*failed",
    ),
    (
        "max_processes",
        "process",
        r"(?i:can(no|')t fork)|fork.*(Resource temporarily|EAGAIN)|start new thread|spawn.* EAGAIN"
        r"|fork\(\)\n.*\n?BlockingIOError|_fork_exec\(\n.*\n?BlockingIOError",
    ),
    ("max_tmpfs_mb", "temporary folder", r"No space left on device|ENOSPC"),
)
_READ_ONLY = re.compile(r"(?i:read-only file system)|EROFS")
_BUSY = re.compile(r"Device or resource busy|EBUSY|could not write config file")
_NO_ROUTE = re.compile(
    r"(?i:network is unreachable|could(n't| not) resolve (host|proxy)|failure in name resolution)"
    r"|Name or service not known|EAI_AGAIN|ENOTFOUND|ENETUNREACH"
)
_REFUSED = re.compile(
    r"(?i:connection refused|couldn't connect|could not connect|failed to connect)|ECONNREFUSED"
)
_NOT_THERE = re.compile(r"(?i:no such file|not found|cannot open|can't open|can't cd|does not exist)|ENOENT")
_FORBIDDEN_CALL = re.compile(
    r"(?i:ptrace|unshare|chroot|namespace).*Operation not permitted|no new privileges"
)
_QUOTED_OR_WORD = re.compile(r"""['"‘`]([^'"‘’`\n]+)['"’`]|([^\s'"‘’`:,()\[\]]+)""")


def hint(plan: Plan, ending: Ending, stdout: str, stderr: str) -> str | None:
    """One line, or None for an ordinary outcome. `stdout` and `stderr` are the ends of the output."""
    if ending.stop is Stop.TOO_MANY_PROCESSES:
        return _limit_hint(plan, "max_processes", "process")
    if ending.exit_code == 128 + signal.SIGXFSZ:
        return _limit_hint(plan, "max_file_mb", "file size")
    # A command that succeeded may just be printing a log; one that failed may report on either stream.
    text = f"{stdout}\n{stderr}" if ending.exit_code else stderr
    for setting, what, pattern in _LIMITS:
        if getattr(plan.settings, setting) and re.search(pattern, text):
            return (
                None
                if setting == "max_tmpfs_mb" and _disk_is_full(plan)
                else _limit_hint(plan, setting, what)
            )
    if not ending.exit_code:
        return None
    return (
        _about_writing(plan, text)
        or _about_network(plan, text)
        or _about_hiding(plan, text)
        or _other(plan, text)
    )


def about_refusals(plan: Plan, refusals: Mapping[str, str]) -> str | None:
    """Name the hosts that the proxy turned away; `refusals` gives the reason for each."""
    if not refusals:
        return None
    named = "; ".join(f"{host} ({reason})" for host, reason in refusals.items())
    cure = 'Add what is needed to "domains"'
    if plan.settings.allowed_domains is not None:
        cure += ", if the operator's allowed_domains include it"
    return f"The sandbox's proxy refused {named}. {cure}."


def _limit_hint(plan: Plan, setting: str, what: str) -> str:
    value = getattr(plan.settings, setting)
    return f"The command hit the sandbox's {what} limit. The operator can raise {setting} (now {value})."


def _disk_is_full(plan: Plan) -> bool:
    with suppress(OSError):
        return any((disk := os.statvfs(root)).f_bavail * disk.f_frsize < 1 << 20 for root in plan.writable)
    return False


def _paths_on_lines(pattern: re.Pattern[str], text: str, plan: Plan) -> Iterator[str]:
    """Every word on the last few matching lines, read as a path."""
    for line in [line for line in text.splitlines() if pattern.search(line)][-10:]:
        for quoted, word in _QUOTED_OR_WORD.findall(line[:1000].replace("\0", "")):
            yield os.path.realpath(os.path.join(plan.request.cwd, os.path.expanduser(quoted or word)))


def _about_writing(plan: Plan, text: str) -> str | None:
    for pattern in (_READ_ONLY, _BUSY):
        for path in _paths_on_lines(pattern, text, plan):
            rule = plan.view.rule(path)
            if rule.kind is Kind.READ and places.within_any(rule.path, plan.writable):
                return (
                    f"The sandbox keeps {rule.path} read-only, because the host may execute what it holds. "
                    "No argument allows this; change it outside the sandbox."
                )
    if not _READ_ONLY.search(text):
        return None
    if plan.request.mode is Mode.READ_ONLY:
        return 'The sandbox is read-only. Use mode "rw-workspace" or mode "preview", or write to /tmp.'
    return (
        "The sandbox lets a command write only to its workspace, /tmp and ~/.cache. "
        'Write there, or pass a "workspace" that holds the path.'
    )


def _about_network(plan: Plan, text: str) -> str | None:
    if plan.network.shared or not (_NO_ROUTE.search(text) or _names_a_host_port(plan, text)):
        return None
    if plan.network.domains:
        return 'With "domains", the sandbox reaches out only through HTTPS_PROXY, which this did not use.'
    if not plan.settings.allow_network:
        return "The sandbox has no network, and the operator's setting allow_network is false."
    return 'The sandbox has no network, and its own loopback. Pass "domains": [...] or "network": true.'


def _names_a_host_port(plan: Plan, text: str) -> bool:
    """A refused connection is ordinary, unless the host does listen on that port."""
    refusals = [line for line in text.splitlines() if _REFUSED.search(line)]
    if not refusals:
        return False
    numbers = re.findall(r"(?<![\d.])\d{2,5}(?![\d.])", " ".join([plan.request.command_line, *refusals]))
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    listening = {int(port, 16) for port in re.findall(r":([0-9A-F]{4}) 0+:0000 0A ", tables)}
    return not listening.isdisjoint(map(int, numbers))


def _about_hiding(plan: Plan, text: str) -> str | None:
    for path in _paths_on_lines(_NOT_THERE, text, plan):
        rule = plan.view.rule(path)
        if plan.view.shows(path) or path in plan.machine.homes or not os.path.exists(path):
            continue
        if rule.path not in places.PRIVATE_FOLDERS:
            return f"The sandbox hides {path}. The operator can show it with the setting expose."
        if path != rule.path:
            return f'The sandbox has its own {rule.path}, without {path}. Pass its folder as "workspace".'
    return None


def _other(plan: Plan, text: str) -> str | None:
    if plan.request.mode is Mode.PREVIEW and re.search(r"(?i:cross-device link)|EXDEV", text):
        return 'A preview cannot rename a folder of the host in one step. Use mv, or mode "rw-workspace".'
    if _FORBIDDEN_CALL.search(text):
        return (
            "The sandbox refuses debuggers, new namespaces and gaining privileges. No argument allows them."
        )
    return None
