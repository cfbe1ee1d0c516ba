"""Turn mounts into bubblewrap's arguments: the one place to audit. No I/O."""

import os
from collections.abc import Callable, Sequence

from ..policy import Policy
from . import seccomp
from .features import Features
from .mounts import Kind, Mount

# A comment in most of the formats that hold secrets.
PLACEHOLDER = b"# Hidden by dsh-sandbox.\n"

# Run in the preview's folder: an option list has no way to quote a comma or a colon in a path.
_MOUNT_THEN_RUN = (
    '"$1" -n -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr overlay "$2"'
    ' && shift 2 && exec "$@"'
)


def options(
    policy: Policy, mounts: Sequence[Mount], features: Features, cwd: str, attach: Callable[[bytes], int]
) -> list[str]:
    """`attach` returns a descriptor from which bubblewrap can read the given bytes."""
    # 1. New namespaces, no capabilities even for root, no terminal, and no life after Hermes.
    arguments = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--new-session", "--clearenv"]
    arguments += ["--die-with-parent", "--as-pid-1"]
    if policy.network.shared:
        arguments.append("--share-net")
    # The filter refuses nested user namespaces too, and at a fraction of the flag's cost.
    if seccomp.supports(features.machine):
        arguments += ["--seccomp", str(attach(seccomp.compile_filter(features.machine)))]
    elif "--disable-userns" in features.flags:
        arguments.append("--disable-userns")
    if overlay := policy.overlay:
        arguments += ["--uid", str(features.user[0]), "--gid", str(features.user[1])]

    # 2. The host read-only, with only harmless devices and the sandbox's own processes.
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]

    # 3. The mounts, each folder before what lies in it.
    limited = policy.limits.private_folder_mb and "--size" in features.flags
    size = ["--size", str(policy.limits.private_folder_mb << 20)] if limited else []
    for mount in mounts:
        path = mount.path
        match mount.kind:
            case Kind.READ_ONLY_BIND:
                # It may be gone by now. Where that matters, verify.py notices.
                arguments += ["--ro-bind-try", path, path]
            case Kind.BIND:
                arguments += ["--bind", path, path]
            case Kind.OVERLAY if overlay and "--overlay" in features.flags:
                layers = [overlay.upper, f"{overlay.folder}/work"]
                arguments += ["--overlay-src", path, "--overlay", *layers, path]
            case Kind.OVERLAY if overlay:
                arguments += ["--bind", path, path]  # The launcher has put the overlay there.
            case Kind.TMPFS | Kind.READ_ONLY_TMPFS:
                arguments += [*size, "--tmpfs", path]
            case Kind.PLACEHOLDER:
                arguments += ["--ro-bind-data", str(attach(os.fsencode(mount.text) or PLACEHOLDER)), path]
            case Kind.NULL_DEVICE:
                arguments += ["--ro-bind", "/dev/null", path]
            case Kind.FILE:
                arguments += ["--file", str(attach(os.fsencode(mount.text))), path]
            case Kind.SYMLINK:
                arguments += ["--symlink", mount.text, path]
            case _:
                raise ValueError(f"{mount} cannot be mounted")

    # 4. Only now, when every mount point has been made, are the folders that hold them closed. Nothing in
    # them reaches the host, so the cheaper chmod will do, except for HOME, where the error must be plain.
    arguments += ["--remount-ro", "/dev", "--remount-ro", "/proc"]
    for path in (mount.path for mount in mounts if mount.kind is Kind.READ_ONLY_TMPFS):
        arguments += ["--remount-ro", path] if path == policy.home else ["--chmod", "0555", path]
    return [*arguments, "--chdir", cwd]


def launcher(policy: Policy, features: Features) -> list[str]:
    """The command that starts bubblewrap. Before 0.11 it has no overlays, so an outer one mounts ours."""
    if not policy.overlay or "--overlay" in features.flags:
        return [features.bwrap]
    return [
        *(features.bwrap, "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"),
        *("--die-with-parent", "--dev-bind", "/", "/", "--chdir", policy.overlay.folder),
        *("/bin/sh", "-c", _MOUNT_THEN_RUN, "sh", features.mount, policy.workspace, features.bwrap),
    ]
