"""Tell whether a failure looks like the sandbox's doing, and say what would allow it."""

import os
import re
import signal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..settings import Settings
from ..streams import Stop
from .backend import Command, Ending
from .guard import Report
from .obstacles import Hint, Obstacle
from .policy import Intent, Policy, known_paths
from .policy.git.ask import read_start
from .policy.paths import relative, upwards, within_any

_LIMIT_SIGNS = {
    Obstacle.FILE_SIZE: r"File too large|File size limit exceeded|EFBIG",
    Obstacle.MEMORY: (
        r"MemoryError|Cannot allocate memory|(?i:out of memory)|bad_alloc|memory exhausted"
        r"|allocation .{0,300}failed"
    ),
    Obstacle.PROCESSES: (
        r"(?i:can(no|')t fork(?! to run))|fork.{0,300}(Resource temporarily|EAGAIN)|start new thread"
        r"|spawn.{0,300} EAGAIN"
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
_INTERPRETER = re.compile(r"#! ?(/\S+)")
_FORBIDDEN_CALL = re.compile(
    r"(?i:ptrace|unshare|chroot|namespace).{0,300}Operation not permitted|no new privileges"
    r"|Try running again with elevated permissions"
    r"|(?s:Failed to (get process|find python|copy|suspend).{0,1000}(os error 1\)|EPERM))"
)
_SIGNS = {
    Obstacle.BROWSER: (
        r"No usable sandbox|without --no-sandbox is not supported|Failed to move to new namespace"
        r"|SUID sandbox helper binary|The setuid sandbox is not running as root"
    ),
    Obstacle.SANITIZER: r"Sanitizer failed to allocate|ReserveShadowMemoryRange failed",
    Obstacle.LEAK_CHECK: r"LeakSanitizer does not work under ptrace",
}
_GIT_COMPLAINT = re.compile(
    r"^(?:(?:warning|error): (?:unable to|could not|failed to) |dsh-sandbox: ).*", re.MULTILINE
)
_OWN_COMPLAINTS = {
    Obstacle.GIT_STOPPED: re.compile(r"dsh-sandbox: git did not start.{0,200}? here: (.{1,500})"),
    Obstacle.RM_STOPPED: re.compile(r"dsh-sandbox: rm did not start.{0,200}? here: (.{1,500})"),
    Obstacle.HIDDEN_FROM_GIT: re.compile(
        r"^dsh-sandbox: git cannot add a hidden file: (.{1,500})", re.MULTILINE
    ),
}
_DENIED = re.compile(r"Permission denied|EACCES|dubious ownership")
_NO_MAPPING = re.compile(r"Value too large for|EOVERFLOW")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|<<.*""", re.DOTALL)
# What dash takes for something else without a word, and what it says of the rest.
_BASH_ONLY = re.compile(r"&>|(?<!\$)\{(?=[^\s{}]*(,|\.\.))[^\s{}]*\}|\$(RANDOM|BASH_\w+|PIPESTATUS)\b")
_DASH_COMPLAINT = re.compile(
    r"^/bin/sh: \d+: ((source|\[\[|pushd|popd|shopt|declare|function): not found|Bad substitution"
    r"""|Syntax error: ("\(" unexpected|redirection unexpected|Bad for loop)|set: Illegal option -o)""",
    re.MULTILINE,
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
    if not (ending.exit_code or ending.stop or stdout or stderr):
        return _about_the_shell(command, "")
    # A command that succeeded may just be printing a log; one that failed may report on either stream.
    text = "\n".join([*([stdout] if ending.exit_code else _GIT_COMPLAINT.findall(stdout)), stderr])
    if known := next((each for each, sign in _SIGNS.items() if re.search(sign, text)), None):
        return Hint(known)
    if limit := _about_limits(policy, ending, text):
        return None if limit.obstacle is Obstacle.PRIVATE_SPACE and _disk_is_full(policy) else limit
    return (
        _own_complaint(policy, text)
        or _about_owners(policy, command, text)
        or _about_writing(policy, command, text)
        or _about_network(policy, settings, command, text)
        or _about_hiding(policy, command, text)
        or _other(policy, text)
        or _about_the_shell(command, text)
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:10])[:1000] + (f" and {len(names) - 10} more" if len(names) > 10 else "")


def about_path(policy: Policy, path: str, *, writing: bool) -> Hint | None:
    """What stands in the way of reading or writing a resolved path, if anything."""
    if writing:
        private = policy.files.rule(path).intent in (Intent.PRIVATE, Intent.CACHE, Intent.WARM_CACHE)
        return None if private or policy.files.can_write(path) else _kept(policy, path) or _outside(policy)
    return _kept(policy, path, (Intent.HIDE, Intent.FILE)) or _out_of_sight(policy, path)


def of_report(report: Report, workspace: str) -> list[Hint]:
    subjects = {
        Obstacle.NOT_PUT_BACK: listed(relative(report.not_put_back, workspace)),
        Obstacle.PUT_BACK: listed(relative(report.put_back, workspace)),
        Obstacle.SAVED: report.saved_in,
        Obstacle.GIT_SETTING: listed(report.refused_settings),
    }
    return [Hint(obstacle, subject) for obstacle, subject in subjects.items() if subject]


def _own_complaint(policy: Policy, text: str) -> Hint | None:
    found = ((obstacle, pattern.search(text)) for obstacle, pattern in _OWN_COMPLAINTS.items())
    hint = next((Hint(obstacle, match[1]) for obstacle, match in found if match), None)
    return Hint(Obstacle.GUARDED, hint.subject) if hint and hint.subject in policy.guarded else hint


def _about_owners(policy: Policy, command: Command, text: str) -> Hint | None:
    """The sandbox knows only one user and one group."""
    overflows = bool(policy.overlay and _NO_MAPPING.search(text))
    if not overflows and not (os.getuid() == 0 and _DENIED.search(text)):
        return None
    for named in _paths_on_lines(_NO_MAPPING if overflows else _DENIED, text, command.cwd):
        for path in upwards(named):
            with suppress(OSError):
                status = os.stat(path)
                if overflows and (status.st_uid, status.st_gid) != (os.getuid(), os.getgid()):
                    return Hint(Obstacle.OTHER_GROUP, path)
                if status.st_uid != os.getuid():
                    return Hint(Obstacle.OTHER_OWNER, path)
            if path == policy.workspace:
                break
    return None


def _about_the_shell(command: Command, text: str) -> Hint | None:
    if command.argv[:2] != ("/bin/sh", "-c") or os.path.realpath("/bin/sh").endswith("bash"):
        return None
    unquoted = _QUOTED.sub("", "".join(command.argv[2:3]))
    return Hint(Obstacle.NOT_BASH) if _DASH_COMPLAINT.search(text) or _BASH_ONLY.search(unquoted) else None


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
            if hint := _kept(policy, path):
                return hint
    return _outside(policy) if _READ_ONLY.search(text) else None


def _kept(
    policy: Policy, path: str, intents: Sequence[Intent] = (Intent.READ, Intent.HIDE, Intent.FILE)
) -> Hint | None:
    """For a path in a writable folder, which the sandbox keeps as it is."""
    rule = policy.files.rule(path)
    if rule.intent not in intents or not within_any(rule.path, policy.writable):
        return None
    if rule.intent is not Intent.READ:
        return Hint(Obstacle.MASKED, rule.path)
    return Hint(Obstacle.GUARDED if rule.path in policy.guarded else Obstacle.PROTECTED, rule.path)


def _outside(policy: Policy) -> Hint:
    return Hint(Obstacle.OUTSIDE_WORKSPACE if policy.writable else Obstacle.READ_ONLY)


def _about_network(policy: Policy, settings: Settings, command: Command, text: str) -> Hint | None:
    if policy.network.shared or not (
        (server := _server_of_the_host(command, text)) or _NO_ROUTE.search(text)
    ):
        return None
    if policy.network.domains:
        return Hint(Obstacle.PROXY_IGNORED, server)
    return Hint(Obstacle.NO_NETWORK if settings.allow_network else Obstacle.NETWORK_FORBIDDEN, server)


def _server_of_the_host(command: Command, text: str) -> str:
    """A refused connection is ordinary, unless the host does listen on that port."""
    refusals = [line for line in text.splitlines() if _REFUSED.search(line)]
    if not refusals:
        return ""
    numbers = re.findall(r"(?<![\d.])\d{2,5}(?![\d.])", " ".join([*command.argv, *refusals]))
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    listening = {int(port, 16) for port in re.findall(r":([0-9A-F]{4}) 0+:0000 0A ", tables)}
    return next((f"localhost:{port}" for port in map(int, numbers) if port in listening), "")


def _about_hiding(policy: Policy, command: Command, text: str) -> Hint | None:
    for path in _paths_on_lines(_NOT_THERE, text, command.cwd):
        # A script is "not found" too if its interpreter is missing.
        script = policy.files.shows(path) and _INTERPRETER.match(read_start(path, 512))
        if hint := _out_of_sight(policy, os.path.realpath(script[1]) if script else path):
            return hint
    return None


def _out_of_sight(policy: Policy, path: str) -> Hint | None:
    rule = policy.files.rule(path)
    is_a_home = rule.intent is Intent.EMPTY and path == rule.path
    if policy.files.shows(path) or is_a_home or not os.path.exists(path):
        return None
    if rule.path not in known_paths.PRIVATE_FOLDERS:
        return Hint(Obstacle.HIDDEN, path)
    return None if path == rule.path else Hint(Obstacle.PRIVATE, f"{rule.path}, without {path}")


def _other(policy: Policy, text: str) -> Hint | None:
    if policy.overlay and re.search(r"(?i:cross-device link)|EXDEV", text):
        return Hint(Obstacle.FOLDER_RENAME)
    return Hint(Obstacle.SYSTEM_CALL) if _FORBIDDEN_CALL.search(text) else None
