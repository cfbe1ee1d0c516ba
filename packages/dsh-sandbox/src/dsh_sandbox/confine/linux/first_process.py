"""The sandbox's first process. It is run as a script, with an empty environment and no site packages.

It does what can only be done inside: enforce the Landlock ruleset, set the limits and open the proxy's
ports. Then it says so on the channel and waits for an answer, so that no command starts unconfined, or
after Hermes has died. When it ends, the kernel ends every other process in the sandbox.

Arguments: VARIABLES_FD CHANNEL_FD RULESET_FD RESOURCE=LIMIT,... PORT,... COMMAND...
"""

import ctypes
import os
import resource
import signal
import socket
import sys

_LANDLOCK_RESTRICT_SELF = 446


def reap_until(child: int) -> int:
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    return code if code >= 0 else 128 - code


def confine(channel: socket.socket, ruleset: int, limits: str, ports: str) -> None:
    if ruleset >= 0:
        if ctypes.CDLL(None).syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0) != 0:
            sys.exit("Landlock refused the ruleset")
        os.close(ruleset)
    # A socket stays in the network namespace where it was made, whoever holds it.
    listeners = [
        socket.create_server(("127.0.0.1", int(port)), backlog=512) for port in ports.split(",") if port
    ]
    for limit in filter(None, limits.split(",")):
        kind, value = map(int, limit.split("="))
        resource.setrlimit(kind, (value, value))
    socket.send_fds(channel, [b"?"], [listener.fileno() for listener in listeners])
    if not channel.recv(1):
        sys.exit(125)


def main() -> int:
    variables_fd, channel_fd, ruleset_fd, limits, ports, *command = sys.argv[1:]
    with open(int(variables_fd), "rb") as listing:
        variables = dict(entry.split(b"=", 1) for entry in listing.read().split(b"\0"))
    # Python changes these three, and the command would inherit that.
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with socket.socket(fileno=int(channel_fd)) as channel:
        if not (child := os.fork()):
            confine(channel, int(ruleset_fd), limits, ports)
    if child:
        return reap_until(child)
    try:
        os.execvpe(command[0], command, variables)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


if __name__ == "__main__":
    sys.exit(main())
