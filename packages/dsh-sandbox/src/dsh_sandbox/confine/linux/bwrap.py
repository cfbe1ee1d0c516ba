"""Turn mounts into bubblewrap's arguments: the one place to audit. No I/O."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from . import seccomp
from .policy import Plan
from .toolkit import Toolkit
from .view import Kind, Mount

# A comment in most of the formats that hold secrets.
PLACEHOLDER = b"# Hidden by dsh-sandbox.\n"

# Run in the preview's folder: an option list has no way to quote a comma or a colon in a path.
_MOUNT_THEN_RUN = (
    '"$1" -n -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay "$2"'
    ' && shift 2 && exec "$@"'
)


@dataclass(frozen=True, slots=True)
class Overlay:
    folder: str
    """Holds `upper`, `work`, and `lower`, which is a symlink to the workspace."""
    uid: int
    gid: int
    mount_program: str


def options(
    plan: Plan,
    mounts: Sequence[Mount],
    toolkit: Toolkit,
    overlay: Overlay | None,
    attach: Callable[[bytes], int],
) -> list[str]:
    """`attach` returns a descriptor from which bubblewrap can read the given bytes."""
    # 1. New namespaces, no capabilities even for root, no terminal, and no life after Hermes.
    arguments = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--clearenv"]
    arguments += ["--die-with-parent", "--as-pid-1"]
    if plan.network.shared:
        arguments.append("--share-net")
    # The filter refuses nested user namespaces too, and at a fraction of the flag's cost.
    if seccomp.supports(toolkit.machine):
        arguments += ["--seccomp", str(attach(seccomp.compile_filter(toolkit.machine)))]
    elif "--disable-userns" in toolkit.flags:
        arguments.append("--disable-userns")
    if overlay:
        arguments += ["--uid", str(overlay.uid), "--gid", str(overlay.gid)]

    # 2. The host read-only, with only harmless devices and the sandbox's own processes.
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]

    # 3. The view, each folder before what lies in it.
    limited = plan.settings.max_tmpfs_mb and "--size" in toolkit.flags
    size = ["--size", str(plan.settings.max_tmpfs_mb << 20)] if limited else []
    for mount in mounts:
        path = mount.path
        match mount.kind:
            case Kind.READ:
                # It may be gone by now. Where that matters, verify.py notices.
                arguments += ["--ro-bind-try", path, path]
            case Kind.WRITE:
                arguments += ["--bind", path, path]
            case Kind.OVERLAY if overlay and "--overlay" in toolkit.flags:
                layers = [f"{overlay.folder}/upper", f"{overlay.folder}/work"]
                arguments += ["--overlay-src", path, "--overlay", *layers, path]
            case Kind.OVERLAY if overlay:
                arguments += ["--bind", path, path]  # The launcher has put the overlay there.
            case Kind.PRIVATE | Kind.EMPTY:
                arguments += [*size, "--tmpfs", path]
            case Kind.BLANK:
                arguments += ["--ro-bind-data", str(attach(os.fsencode(mount.text) or PLACEHOLDER)), path]
            case Kind.SEAL:
                arguments += ["--ro-bind", "/dev/null", path]
            case Kind.FILE:
                arguments += ["--file", str(attach(os.fsencode(mount.text))), path]
            case Kind.LINK:
                arguments += ["--symlink", mount.text, path]
            case _:
                raise ValueError(f"{mount} cannot be mounted")

    # 4. Only now, when every mount point has been made, are the folders that hold them closed. Nothing in
    # them reaches the host, so the cheaper chmod will do, except for HOME, where the error must be plain.
    arguments += ["--remount-ro", "/dev", "--remount-ro", "/proc"]
    for path in (mount.path for mount in mounts if mount.kind is Kind.EMPTY):
        arguments += ["--remount-ro", path] if path in plan.machine.homes[:1] else ["--chmod", "0555", path]
    return [*arguments, "--chdir", plan.request.cwd]


def launcher(toolkit: Toolkit, workspace: str, overlay: Overlay | None) -> list[str]:
    """The command that starts bubblewrap. Before 0.11 it has no overlays, so an outer one mounts ours."""
    if not overlay or "--overlay" in toolkit.flags:
        return [toolkit.bwrap]
    return [
        *(
            toolkit.bwrap,
            "--unshare-user",
            "--uid",
            "0",
            "--gid",
            "0",
            "--cap-add",
            "ALL",
            "--die-with-parent",
        ),
        *("--dev-bind", "/", "/", "--chdir", overlay.folder),
        *("/bin/sh", "-c", _MOUNT_THEN_RUN, "sh", overlay.mount_program, workspace, toolkit.bwrap),
    ]
