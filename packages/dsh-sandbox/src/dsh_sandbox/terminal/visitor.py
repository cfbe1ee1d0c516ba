"""Run a program in a conversation's sandbox, with this process's streams. The program ends if this does.

`dsh-sandbox exec` calls it, and other plugins run it as a script, so it uses only the standard library.
"""

import argparse
import json
import os
import socket
import stat
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

NOT_RUN = 125


def prefix() -> str:
    return f"dsh-sandbox/{os.getuid()}/"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--conversation", default="", metavar="ID", help="default: the one in this project")
    parser.add_argument("--door", help=argparse.SUPPRESS)
    parser.add_argument("--cwd", default=".", metavar="DIR", help="default: the current directory")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE", help="set a variable")
    parser.add_argument("--show", action="append", default=[], metavar="PATH", help="let it read this too")
    parser.add_argument("--write", action="append", default=[], metavar="PATH", help="let it write this too")
    parser.add_argument(
        "--show-program", action="append", default=[], metavar="PATH", help="show this program's installation"
    )
    parser.add_argument("--keep", default="", metavar="NAME", help="keep --show and --write open afterwards")
    parser.add_argument("--log", default="", metavar="TEXT", help="name it so in the log of held changes")
    parser.add_argument("--standby", action="store_true", help="pause it whenever the sandbox is quiet")
    parser.add_argument("--wake", action="store_true", help="resume the programs on standby while it runs")
    parser.add_argument("words", nargs="+", metavar="CMD", help="after --: a program and its arguments")


def conversations_in(folder: str, conversation: str = "") -> Iterator[tuple[str, str]]:
    """The door and the id of each conversation with a sandbox for this folder, or of the one named."""
    for door in _doors():
        with suppress(OSError):
            answer = ask(door, {"argv": [], "cwd": folder, "conversation": conversation})
            listed = answer.get("conversations")
            yield from ((door, each) for each in (listed if isinstance(listed, list) else ()))


def release(preview_id: str) -> str | None:
    """End the sandbox that holds this preview, if one does. Returns why that can't be done now."""
    for door in _doors():
        with suppress(OSError):
            if error := ask(door, {"argv": [], "cwd": "/", "release": preview_id}).get("error"):
                return str(error)
    return None


def _doors() -> list[str]:
    with open("/proc/net/unix", encoding="utf-8", errors="replace") as table:
        names = {name for line in table for name in line.split()[-1:]}
    return sorted(name[1:] for name in names if name.startswith(f"@{prefix()}"))


def ask(door: str, request: Mapping[str, object], streams: Sequence[int] = ()) -> dict[str, object]:
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(f"\0{door}")
        # Any user can take such a name.
        credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if int.from_bytes(credentials[4:8], sys.byteorder) != os.getuid():
            raise PermissionError(f"{door} belongs to another user")
        socket.send_fds(link, [b"!"], streams)
        link.sendall(json.dumps(request).encode() + b"\n")
        if not (line := link.makefile("rb").readline()):
            raise ConnectionResetError("its Hermes has ended")
    answer: dict[str, object] = json.loads(line)
    return answer


def _copy(source: int, target: int) -> None:
    with suppress(OSError), open(target, "wb") as sink:
        while data := os.read(source, 1 << 16):
            sink.write(data)
            sink.flush()


def _pipes(copiers: list[threading.Thread]) -> list[int]:
    """Given a file or a terminal, a command could reopen it to write, or to read."""
    streams = []
    for ours in (0, 1, 2):
        if stat.S_ISFIFO(os.fstat(ours).st_mode):
            streams.append(os.dup(ours))
            continue
        reader, writer = os.pipe()
        ends = (reader, os.dup(ours)) if ours else (ours, writer)
        (copier := threading.Thread(target=_copy, args=ends, daemon=True)).start()
        copiers += [copier] * bool(ours)
        streams.append(writer if ours else reader)
    return streams


def visit(args: argparse.Namespace) -> dict[str, object]:
    """`exit_code` and the hosts that were `refused`, or an `error` and its `code`."""
    cwd = os.path.realpath(args.cwd)
    found = [(args.door, args.conversation)] if args.door else list(conversations_in(cwd, args.conversation))
    if len(found) != 1:
        named = ", ".join(conversation for _, conversation in found)
        cause = f"Several sandboxes run here. Choose with --conversation: {named}." if found else None
        return _failure(cause or "No conversation has a sandbox here. Use `dsh-sandbox run` instead.")
    request = {
        "argv": args.words,
        "cwd": cwd,
        "conversation": found[0][1],
        "env": {name: value for name, _, value in (each.partition("=") for each in args.env)},
        "show": list(map(os.path.abspath, args.show)),
        "write": list(map(os.path.abspath, args.write)),
        "programs": list(map(os.path.abspath, args.show_program)),
        "keep": args.keep,
        "log": args.log,
        "standby": args.standby,
        "wake": args.wake,
    }
    copiers: list[threading.Thread] = []
    streams = _pipes(copiers)
    try:
        return ask(found[0][0], request, streams)
    except OSError as error:
        return _failure(f"The sandbox can't be reached: {error}.")
    finally:
        for descriptor in streams:
            os.close(descriptor)
        for copier in copiers:
            copier.join()


def _failure(message: str) -> dict[str, object]:
    return {"error": message, "code": "SANDBOX_UNAVAILABLE"}


def report(answer: Mapping[str, object]) -> int:
    if isinstance(refused := answer.get("refused"), list) and refused:
        print(f"dsh-sandbox: the sandbox has no access to {', '.join(refused)}.", file=sys.stderr)
    if isinstance(exit_code := answer.get("exit_code"), int):
        return exit_code
    print(f"dsh-sandbox: {answer.get('error')}", file=sys.stderr)
    return NOT_RUN


if __name__ == "__main__":
    add_arguments(_parser := argparse.ArgumentParser(prog="dsh-sandbox exec"))
    sys.exit(report(visit(_parser.parse_args())))
