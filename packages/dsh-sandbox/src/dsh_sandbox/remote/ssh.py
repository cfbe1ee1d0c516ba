"""Build ssh's arguments, and read its complaints."""

import hashlib
import os
import re
import shlex
import shutil

from ..errors import ConnectionFailed, SandboxError
from .hosts import Destination, Host

# Given on the command line, so that ~/.ssh/config cannot undo them.
_ALWAYS = (
    *("BatchMode=yes", "RequestTTY=no", "ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes"),
    *("PermitLocalCommand=no", "RemoteCommand=none", "ServerAliveInterval=15", "ServerAliveCountMax=3"),
    "LogLevel=INFO",
)
_UNREACHABLE = re.compile(
    r"Could not resolve hostname|Connection refused|(Connection|Operation) timed out|No route to host"
    r"|Network is unreachable|Connection (closed|reset)|open failed|forwarding failed|Broken pipe"
)


def program() -> str:
    if not (ssh := shutil.which("ssh")):
        raise SandboxError(
            "REMOTE_UNAVAILABLE", "ssh is not on PATH. Install it: `sudo apt install openssh-client`."
        )
    return ssh


def _file(path: str) -> str:
    return '"' + path.replace("%", "%%") + '"'


def _as_arguments(options: list[str], to: Destination) -> list[str]:
    options = options + ([f"User={to.user}"] if to.user else []) + ([f"Port={to.port}"] if to.port else [])
    return [word for option in options for word in ("-o", option)]


def options(host: Host) -> list[str]:
    checking = "yes" if host.strict_host_key_checking else "accept-new"
    shared = [*_ALWAYS, f"ConnectTimeout={host.connect_timeout}", f"StrictHostKeyChecking={checking}"]
    own, for_jumps = [], ["ControlPath=none"]
    if host.identity_file:
        shared.append(f"IdentityFile={_file(host.identity_file)}")
        own.append("IdentitiesOnly=yes")
    if host.known_hosts_file:
        own.append(f"UserKnownHostsFile={_file(host.known_hosts_file)}")
        for_jumps.append(f"{own[-1]} ~/.ssh/known_hosts")
    # ProxyJump would pass none of these options on to the jump hosts.
    proxy: list[str] = []
    for jump in host.proxy_jump:
        words = [program(), *_as_arguments([*shared, *for_jumps, *proxy], jump)]
        command = shlex.join(words).replace("%", "%%")
        proxy = [f"ProxyCommand={command} -W '[%h]:%p' -- {shlex.quote(jump.host).replace('%', '%%')}"]
    return _as_arguments([*shared, *own, *proxy], host.destination)


def fingerprint(host: Host) -> str:
    """Of every option, so that a connection made under laxer settings is never reused."""
    return hashlib.sha256(repr((host.destination, options(host))).encode()).hexdigest()[:24]


def connect_command(host: Host, control: str, idle_seconds: int) -> list[str]:
    """It ends once connected, and leaves a process that listens at `control`."""
    sharing = ["-M", "-S", control, "-o", f"ControlPersist={idle_seconds}"]
    return [program(), "-f", "-N", *options(host), *sharing, "--", host.destination.host]


def session_command(control: str, remote_command: str) -> list[str]:
    """Without the ProxyCommand, ssh would connect by itself when `control` fails it."""
    only_shared = ["-F", os.devnull, "-S", control, "-o", "ProxyCommand=false"]
    return [program(), "-T", *only_shared, "--", "shared", remote_command]


def is_full(complaint: str) -> bool:
    """Whether the host refused one more session on the connection, as sshd does past MaxSessions."""
    return "Session open refused by peer" in complaint


def diagnose(host: Host, exit_code: int | None, complaint: str) -> SandboxError:
    """Why the far end never greeted us. ssh's own words can name key files, so they are not passed on."""
    name = host.alias
    if exit_code != 255:
        message = (
            f"{name} let us in, but did not start python3. Install Python 3.8 or later there, on the PATH "
            "of a shell that is not interactive."
        )
        return ConnectionFailed("REMOTE_UNSUPPORTED", message)
    if "IDENTIFICATION HAS CHANGED" in complaint:
        message = (
            f"The host key of {name} has changed, which may be an attack. If the user can confirm the new "
            "key, they remove the old one with `ssh-keygen -R` and connect once by hand."
        )
        return SandboxError("REMOTE_HOST_KEY", message)
    if "Host key verification failed" in complaint:
        message = f"The host key of {name} is not known. The user must connect once by hand and confirm it."
        return SandboxError("REMOTE_HOST_KEY", message)
    if re.search(r"Permission denied \(|Too many authentication failures", complaint):
        message = (
            f"{name} accepted no key. The user must check `user` and `identity_file`, install the key with "
            "`ssh-copy-id`, or unlock it with `ssh-add`."
        )
        return SandboxError("REMOTE_AUTH", message)
    reason = found[0] if (found := _UNREACHABLE.search(complaint)) else "ssh failed"
    message = f"{name} cannot be reached: {reason}. Check that it is up, and its `host` and `port`."
    return ConnectionFailed("REMOTE_UNREACHABLE", message)
