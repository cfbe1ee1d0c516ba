"""Turn mounts into bubblewrap's arguments: the one place to audit. No I/O."""

import os
from collections.abc import Callable, Sequence

from ..policy import Policy
from . import seccomp
from .features import Features
from .mounts import Kind, Mount

# Mounts overlays, each given as TARGET LOWEST LOWER UPPER WORK, until "--", and then runs the rest. The
# folders go by descriptor, because an option list has no way to quote a comma or a colon in a path.
# Discarded writes go to /dev/pts, a tmpfs here, which the inner sandbox does not see.
_MOUNT_THEN_RUN = """
mount=$1; shift
while [ "$1" != -- ]; do
  upper=${4:-/dev/pts/upper$#} work=${5:-/dev/pts/work$#} fd=/proc/self/fd
  [ -n "$4" ] || PATH=${mount%/*}:/bin mkdir "$upper" "$work"
  "$mount" -n -c -t overlay -o "lowerdir=${3:+$fd/4:}$fd/3,upperdir=$fd/5,workdir=$fd/6,userxattr" \\
    overlay "$1" 3<"$2" 4<"${3:-$2}" 5<"$upper" 6<"$work" || { echo "no overlay on $1" >&2; exit 1; }
  shift 5
done
shift; exec "$@"
"""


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
    overlay = policy.overlay
    if overlay or _outer_overlays(policy, mounts, features):
        arguments += ["--uid", str(features.user[0]), "--gid", str(features.user[1])]

    # 2. The host read-only, with only harmless devices and the sandbox's own processes.
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]

    # 3. The mounts, each folder before what lies in it.
    limited = policy.limits.private_folder_mb and "--size" in features.flags
    size = ["--size", str(policy.limits.private_folder_mb << 20)] if limited else []
    for mount in mounts:
        path = mount.path
        arguments += ["--perms", "0755"] if mount.executable else []
        match mount.kind:
            case Kind.READ_ONLY_BIND:
                # It may be gone by now. Where that matters, verify.py notices.
                arguments += ["--ro-bind-try", path, path]
            case Kind.BIND:
                arguments += ["--bind", path, path]
            case Kind.OVERLAY if overlay and "--overlay" in features.flags:
                top = ["--overlay", overlay.upper, f"{overlay.folder}/work"]
                shown = ["--overlay-src", overlay.upper, "--ro-overlay"]
                arguments += ["--overlay-src", path, *(shown if overlay.read_only else top), path]
            case Kind.OVERLAY if overlay:  # The launcher has put the overlay there.
                arguments += ["--ro-bind" if overlay.read_only else "--bind", path, path]
            case Kind.CACHE:
                arguments += _cache(mount, features)
            case Kind.TMPFS | Kind.READ_ONLY_TMPFS:
                arguments += [*size, "--tmpfs", path]
            case Kind.PLACEHOLDER:
                arguments += ["--ro-bind-data", str(attach(os.fsencode(mount.text))), path]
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


def _cache(mount: Mount, features: Features) -> list[str]:
    if not mount.layers:
        return ["--bind", mount.text, mount.path]
    if "--overlay" not in features.flags:
        return ["--bind", mount.layers[0], mount.path]  # The launcher has put the overlay there.
    sources = [word for layer in mount.layers for word in ("--overlay-src", layer)]
    return [
        *sources,
        *(["--overlay", mount.text, mount.work] if mount.text else ["--tmp-overlay"]),
        mount.path,
    ]


def _outer_overlays(policy: Policy, mounts: Sequence[Mount], features: Features) -> list[str]:
    """Before 0.11 bubblewrap has no overlays, so an outer one mounts ours, each on its lowest layer."""
    words: list[str] = []
    for mount in mounts if "--overlay" not in features.flags else ():
        if mount.kind is Kind.OVERLAY and (held := policy.overlay):
            layers = [held.upper, "", ""] if held.read_only else ["", held.upper, f"{held.folder}/work"]
            words += [mount.path, mount.path, *layers]
        elif mount.layers:
            lowest, lower, *_ = (*mount.layers, "")
            words += [lowest, lowest, lower, mount.text, mount.work]
    return words


def launcher(policy: Policy, mounts: Sequence[Mount], features: Features) -> list[str]:
    """The command that starts bubblewrap."""
    if not (overlays := _outer_overlays(policy, mounts, features)):
        return [*(features.detach or ()), features.bwrap]
    return [
        *(features.detach or ()),
        *(features.bwrap, "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL"),
        *("--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/dev/pts"),
        *("/bin/sh", "-c", _MOUNT_THEN_RUN, "sh", features.mount, *overlays, "--", features.bwrap),
    ]
