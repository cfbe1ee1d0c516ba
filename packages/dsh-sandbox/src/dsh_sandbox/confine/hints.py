"""Tell whether a failure looks like the sandbox's doing, and say what would allow it."""

import os
import re
import signal
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ..settings import Settings
from ..streams import Stop
from .backend import Command, Ending
from .policy import Intent, Policy, known_paths
from .policy.paths import within_any


class Obstacle(Enum):
    """Each value is the hint's text. The names in braces are `subject`, and the keys of the tables below."""

    FILE_SIZE = (
        "The command hit the sandbox's file size limit. The operator can raise max_file_mb (now {subject})."
    )
    MEMORY = (
        "The command hit the sandbox's memory limit. The operator can raise max_memory_mb (now {subject})."
    )
    PROCESSES = (
        "The command hit the sandbox's process limit. The operator can raise max_processes (now {subject})."
    )
    PRIVATE_SPACE = (
        "The command hit the sandbox's temporary folder limit. "
        "The operator can raise max_tmpfs_mb (now {subject})."
    )
    CACHE_SIZE = (
        "This project's caches in the sandbox grew past max_cache_mb (now {subject}), so the largest were "
        "emptied. Install again what is missing. The operator can raise the limit."
    )
    PROTECTED = (
        "The sandbox keeps {subject} read-only, because the host may execute what it holds. "
        "No argument allows this; change it outside the sandbox."
    )
    GUARDED = (
        "The sandbox keeps {subject} read-only, because the user must agree to each change of it. "
        "Use {preview} and apply it, which asks them."
    )
    READ_ONLY = "The sandbox is read-only. Use {write} or {preview}, or write to /tmp."
    OUTSIDE_WORKSPACE = (
        "The sandbox lets a command write only to its workspace, /tmp and the package caches. Write there, "
        "or pass a {workspace} that holds the path. The operator can name more in the setting writable."
    )
    HOST_REFUSED = "The sandbox's proxy refused {subject}. Add what is needed to {domains}."
    HOST_NOT_ALLOWED = (
        "The sandbox's proxy refused {subject}. "
        "Add what is needed to {domains}, if the operator's allowed_domains include it."
    )
    CONNECTIONS = "The sandbox's proxy holds at most {subject} connections open. Run fewer downloads at once."
    PROXY_IGNORED = (
        "With {domains}, the sandbox reaches out only through HTTPS_PROXY, which this did not use."
    )
    NETWORK_FORBIDDEN = "The sandbox has no network, and the operator's setting allow_network is false."
    NO_NETWORK = "The sandbox has no network, and its own loopback. Pass {some_domains} or {network}."
    HIDDEN = "The sandbox hides {subject}. The operator can show it with the setting expose."
    PRIVATE = "The sandbox has its own {subject}. Pass its folder as {workspace}."
    FOLDER_RENAME = "A preview cannot rename a folder of the host in one step. Use mv, or {write}."
    SYSTEM_CALL = (
        "The sandbox refuses debuggers, new namespaces and gaining privileges. No argument allows them."
    )


TOOL_WORDS = {
    "write": 'mode "rw-workspace"',
    "preview": 'mode "preview"',
    "workspace": '"workspace"',
    "domains": '"domains"',
    "some_domains": '"domains": [...]',
    "network": '"network": true',
}
FLAG_WORDS = {
    "write": "--mode rw-workspace",
    "preview": "--mode preview",
    "workspace": "--workspace",
    "domains": "--domain",
    "some_domains": "--domain",
    "network": "--network",
}


@dataclass(frozen=True, slots=True)
class Hint:
    obstacle: Obstacle
    subject: str | int = ""
    """The path, the hosts or the limit concerned."""

    def text(self, words: Mapping[str, str]) -> str:
        return self.obstacle.value.format(subject=self.subject, **words)


_LIMIT_SIGNS = {
    Obstacle.FILE_SIZE: r"File too large|File size limit exceeded|EFBIG",
    Obstacle.MEMORY: (
        r"MemoryError|Cannot allocate memory|(?i:out of memory)|bad_alloc|memory exhausted"
        r"|allocation .*failed"
    ),
    Obstacle.PROCESSES: (
        r"(?i:can(no|')t fork)|fork.*(Resource temporarily|EAGAIN)|start new thread|spawn.* EAGAIN"
        r"|fork\(\)\n.*\n?BlockingIOError|_fork_exec\(\n.*\n?BlockingIOError"
    ),
    Obstacle.PRIVATE_SPACE: r"No space left on device|ENOSPC",
}
_READ_ONLY = re.compile(r"(?i:read-only file system)|EROFS")
_BUSY = re.compile(r"Device or resource busy|EBUSY|could not write config file")
_NO_ROUTE = re.compile(
    r"(?i:network is unreachable|could(n't| not) resolve (host|proxy)|failure in name resolution)"
    r"|Name or service not known|EAI_AGAIN|ENOTFOUND|ENETUNREACH|UnknownHostException|UnresolvedAddress"
)
_REFUSED = re.compile(
    r"(?i:connection refused|couldn't connect|could not connect|failed to connect)|ECONNREFUSED"
)
_NOT_THERE = re.compile(r"(?i:no such file|not found|cannot open|can't open|can't cd|does not exist)|ENOENT")
_FORBIDDEN_CALL = re.compile(
    r"(?i:ptrace|unshare|chroot|namespace).*Operation not permitted|no new privileges"
)
_QUOTED_OR_WORD = re.compile(r"""['"‘`]([^'"‘’`\n]+)['"’`]|([^\s'"‘’`:,()\[\]]+)""")


def find(
    policy: Policy, settings: Settings, command: Command, ending: Ending, stdout: str, stderr: str
) -> Hint | None:
    """None for an ordinary outcome. `stdout` and `stderr` are the ends of the output."""
    if ending.refused_hosts:
        named = "; ".join(f"{host} ({reason})" for host, reason in ending.refused_hosts.items())
        return Hint(Obstacle.HOST_NOT_ALLOWED if settings.allowed_domains else Obstacle.HOST_REFUSED, named)
    if ending.connection_limit:
        return Hint(Obstacle.CONNECTIONS, ending.connection_limit)
    # A command that succeeded may just be printing a log; one that failed may report on either stream.
    text = f"{stdout}\n{stderr}" if ending.exit_code else stderr
    if limit := _about_limits(policy, ending, text):
        return None if limit.obstacle is Obstacle.PRIVATE_SPACE and _disk_is_full(policy) else limit
    if not ending.exit_code:
        return None
    return (
        _about_writing(policy, command, text)
        or _about_network(policy, settings, command, text)
        or _about_hiding(policy, command, text)
        or _other(policy, text)
    )


def _about_limits(policy: Policy, ending: Ending, text: str) -> Hint | None:
    limits = {
        Obstacle.FILE_SIZE: policy.limits.file_mb,
        Obstacle.MEMORY: policy.limits.memory_mb,
        Obstacle.PROCESSES: policy.limits.processes,
        Obstacle.PRIVATE_SPACE: policy.limits.private_folder_mb,
    }
    if ending.stop is Stop.TOO_MANY_PROCESSES:
        return Hint(Obstacle.PROCESSES, policy.limits.processes)
    if ending.exit_code == 128 + signal.SIGXFSZ:
        return Hint(Obstacle.FILE_SIZE, policy.limits.file_mb)
    hit = (each for each, limit in limits.items() if limit and re.search(_LIMIT_SIGNS[each], text))
    return next((Hint(each, limits[each]) for each in hit), None)


def _disk_is_full(policy: Policy) -> bool:
    with suppress(OSError):
        return any((disk := os.statvfs(root)).f_bavail * disk.f_frsize < 1 << 20 for root in policy.writable)
    return False


def _paths_on_lines(pattern: re.Pattern[str], text: str, cwd: str) -> Iterator[str]:
    """Every word on the last few matching lines, read as a path."""
    for line in [line for line in text.splitlines() if pattern.search(line)][-10:]:
        for quoted, word in _QUOTED_OR_WORD.findall(line[:1000].replace("\0", "")):
            yield os.path.realpath(os.path.join(cwd, os.path.expanduser(quoted or word)))


def _about_writing(policy: Policy, command: Command, text: str) -> Hint | None:
    for pattern in (_READ_ONLY, _BUSY):
        for path in _paths_on_lines(pattern, text, command.cwd):
            rule = policy.files.rule(path)
            if rule.intent is Intent.READ and within_any(rule.path, policy.writable):
                return Hint(
                    Obstacle.GUARDED if rule.path in policy.guarded else Obstacle.PROTECTED, rule.path
                )
    if not _READ_ONLY.search(text):
        return None
    return Hint(Obstacle.OUTSIDE_WORKSPACE if policy.writable else Obstacle.READ_ONLY)


def _about_network(policy: Policy, settings: Settings, command: Command, text: str) -> Hint | None:
    if policy.network.shared or not (_NO_ROUTE.search(text) or _names_a_host_port(command, text)):
        return None
    if policy.network.domains:
        return Hint(Obstacle.PROXY_IGNORED)
    return Hint(Obstacle.NO_NETWORK if settings.allow_network else Obstacle.NETWORK_FORBIDDEN)


def _names_a_host_port(command: Command, text: str) -> bool:
    """A refused connection is ordinary, unless the host does listen on that port."""
    refusals = [line for line in text.splitlines() if _REFUSED.search(line)]
    if not refusals:
        return False
    numbers = re.findall(r"(?<![\d.])\d{2,5}(?![\d.])", " ".join([*command.argv, *refusals]))
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    listening = {int(port, 16) for port in re.findall(r":([0-9A-F]{4}) 0+:0000 0A ", tables)}
    return not listening.isdisjoint(map(int, numbers))


def _about_hiding(policy: Policy, command: Command, text: str) -> Hint | None:
    for path in _paths_on_lines(_NOT_THERE, text, command.cwd):
        rule = policy.files.rule(path)
        is_a_home = rule.intent is Intent.EMPTY and path == rule.path
        if policy.files.shows(path) or is_a_home or not os.path.exists(path):
            continue
        if rule.path not in known_paths.PRIVATE_FOLDERS:
            return Hint(Obstacle.HIDDEN, path)
        if path != rule.path:
            return Hint(Obstacle.PRIVATE, f"{rule.path}, without {path}")
    return None


def _other(policy: Policy, text: str) -> Hint | None:
    if policy.overlay and re.search(r"(?i:cross-device link)|EXDEV", text):
        return Hint(Obstacle.FOLDER_RENAME)
    return Hint(Obstacle.SYSTEM_CALL) if _FORBIDDEN_CALL.search(text) else None
