"""Starts the commands of a lasting sandbox. It runs as a script inside, as confined as they are.

Its input is a socket on which each request is one byte, and gets one answer:

    K   Start a keeper, which takes its jobs from the socket that comes with this.
    4 6 Make a TCP socket of that IP version in the sandbox's network.
    !   Answer, as a sign of life.
    ?   Is any job alive, and not paused? The answer is y or n.

A keeper has one job at a time, and adopts its orphans. A job comes as one byte with descriptors: its channel,
and then those that the command gets. The keeper reads an order from the channel, writes the exit code and
whether anything is left, and closes the channel when nothing is. If the other end closes first, the keeper
kills the whole job. It then waits a moment for another, since a fork costs more than most commands.
"""

import _signal as signals  # type: ignore[import-not-found]  # `signal` and `socket` would take 2 MB more.
import _socket
import array
import ctypes
import fcntl
import marshal
import os
import select

_SET_DUMPABLE, _SET_NAME, _SET_CHILD_SUBREAPER = 4, 15, 36
_ARG_START, _ARG_END, _PARENT = 45, 46, 1  # Fields of /proc/PID/stat, counted from after the name.
_ABOVE_ANY_TARGET = 100
_IDLE_SECONDS = 1
_CHANGED_SIGNALS = (signals.SIGINT, signals.SIGPIPE, signals.SIGXFSZ, signals.SIGCHLD)

prctl = ctypes.CDLL(None).prctl


def stat_of(pid: str) -> list[bytes]:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def rename_self(name: bytes) -> None:
    """So that `pkill python` and `pkill -f server` end only what was meant."""
    fields = stat_of("self")
    start, end = int(fields[_ARG_START]), int(fields[_ARG_END])
    ctypes.memmove(start, name.ljust(end - start, b"\0"), end - start)
    prctl(_SET_NAME, name, 0, 0, 0)


def children_by_parent() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            children.setdefault(int(stat_of(pid)[_PARENT]), []).append(int(pid))
        except (OSError, IndexError):
            continue
    return children


def kill_descendants() -> None:
    """Whatever slips through one round is adopted, and found in the next."""
    while reap({}):
        children, pending = children_by_parent(), [os.getpid()]
        while pending:
            for pid in children.pop(pending.pop(), ()):
                pending.append(pid)
                try:
                    os.kill(pid, signals.SIGKILL)
                except OSError:
                    continue
        os.wait()


def reap(ended: dict[int, int]) -> bool:
    """Note the exit code of each child that has ended. Returns whether any is left."""
    try:
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    except ChildProcessError:
        return False
    return True


def start(argv: list[bytes], cwd: bytes, variables: dict[bytes, bytes], streams: dict[int, int]) -> int:
    """The process id, or the negative of the exit code that a shell would give."""
    subject = cwd
    try:
        os.chdir(cwd)
        subject = argv[0]
        os.putenv(b"PATH", variables.get(b"PATH", b""))
        actions = [(os.POSIX_SPAWN_DUP2, source, target) for target, source in streams.items()]
        return os.posix_spawnp(
            argv[0], argv, variables, file_actions=actions, setpgroup=0, setsigdef=_CHANGED_SIGNALS
        )
    except OSError as error:
        os.write(streams[2], b"%s: %s\n" % (subject, os.fsencode(error.strerror or "")))
        return -127 if isinstance(error, FileNotFoundError) and subject is argv[0] else -126
    finally:
        os.chdir("/")
        for source in streams.values():
            os.close(source)


def keep(channel: int, descriptors: list[int], woken: int) -> None:
    with open(channel, "rb", closefd=False) as order:
        argv, cwd, variables, targets, lingers, wrapped = marshal.loads(
            order.read(int.from_bytes(order.read(4)))
        )
    leader = start(argv, cwd, variables, dict(zip(targets, descriptors, strict=True)))
    ended = {leader: -leader} if leader < 0 else {}

    def await_change() -> bool:
        """False if the other end has closed the channel."""
        if channel in select.select([channel, woken], [], [])[0]:
            return False
        os.read(woken, 4096)
        return True

    while reap(ended) and leader not in ended and await_change():
        pass
    if leader not in ended or not lingers:
        kill_descendants()
    code, left = ended.get(leader, -signals.SIGKILL), reap(ended)
    wrappers = children_by_parent().get(os.getpid(), []) if wrapped and left else []
    os.write(channel, b"%d %d\n" % (code if code >= 0 else 128 - code, left))
    while reap(ended) and all(ended.get(each, 0) >= 0 for each in wrappers) and await_change():
        ended = {each: ended[each] for each in wrappers if each in ended}


def receive(source: _socket.socket) -> tuple[bytes, list[int]]:
    request, ancillary, _, _ = source.recvmsg(1, _socket.CMSG_SPACE(64))
    received = [each for _, _, data in ancillary for each in array.array("i", data)]
    moved = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, _ABOVE_ANY_TARGET) for each in received]
    for descriptor in received:
        os.close(descriptor)
    return request, moved


def take_jobs(jobs: _socket.socket) -> None:
    os.setsid()
    prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signals.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signals.signal(signals.SIGCHLD, lambda *_: None)
    while descriptors := receive(jobs)[1]:
        keep(descriptors[0], descriptors[1:], woken)
        kill_descendants()
        os.close(descriptors[0])
        if not select.select([jobs], [], [], _IDLE_SECONDS)[0]:
            # From now on a sender gets an error. A job that came first is still received.
            jobs.shutdown(_socket.SHUT_RD)


def fork_keeper(jobs: int) -> bool:
    try:
        if os.fork():
            return True
    except OSError:
        return False
    try:
        os.close(0)
        take_jobs(_socket.socket(fileno=jobs))
    finally:
        try:
            kill_descendants()
        finally:
            os._exit(0)


def others_live() -> bool:
    """The kernel answers this at one instant, so no process can hide by forking."""
    try:
        os.kill(-1, 0)
    except ProcessLookupError:
        return False
    return not all_are_paused()


def all_are_paused() -> bool:
    """Nothing in here can trace, so `freezer.py` holds any traced thread. A fork meanwhile counts as no."""

    def last_pid() -> bytes:
        with open("/proc/loadavg", "rb") as file:
            return file.read().split()[-1]

    try:
        before, own = last_pid(), os.getpid()
        for pid in filter(str.isdigit, os.listdir("/proc")):
            is_ours = int(pid) in (1, own) or int(stat_of(pid)[_PARENT]) == own
            for thread in () if is_ours else os.listdir(f"/proc/{pid}/task"):
                if stat_of(f"{pid}/task/{thread}")[0] not in (b"t", b"Z"):
                    return False
        return last_pid() == before
    except (OSError, IndexError):
        return False


def serve(control: _socket.socket) -> None:
    while True:
        request, descriptors = receive(control)
        if request == b"K":
            started = fork_keeper(descriptors[0])
            os.close(descriptors[0])
            control.send(b"y" if started else b"n")
        elif request == b"!":
            control.send(b"y")
        elif request == b"?":
            control.send(b"y" if others_live() else b"n")
        elif request:
            send_socket(control, _socket.AF_INET6 if request == b"6" else _socket.AF_INET)
        else:
            return


def send_socket(control: _socket.socket, family: int) -> None:
    try:
        made = _socket.socket(family)
    except OSError:
        control.send(b"n")
        return
    control.sendmsg([b"y"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, array.array("i", [made.fileno()]))])
    made.close()


if __name__ == "__main__":
    rename_self(b"dsh-jobs")
    prctl(_SET_DUMPABLE, 0, 0, 0, 0)  # No command can read its memory or take its descriptors.
    signals.signal(signals.SIGCHLD, signals.SIG_IGN)
    serve(_socket.socket(fileno=0))
