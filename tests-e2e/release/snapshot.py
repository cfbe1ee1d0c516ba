"""A folder as JSON, so that git can hold its modes, dotfiles, links and an overlay's marks on any machine."""

import os
import stat


def capture(folder, patterns):
    """The entries that match, by relative path. The folder's own path is written as $ROOT."""
    entries = {}
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            entry = {"link": os.readlink(path).replace(str(folder), "$ROOT")}
        elif stat.S_ISCHR(mode):
            entry = {"whiteout": True}
        else:
            entry = {"mode": f"{stat.S_IMODE(mode):o}"}
            if stat.S_ISREG(mode):
                entry["text"] = path.read_text(encoding="utf-8").replace(str(folder), "$ROOT")
            elif "user.overlay.opaque" in os.listxattr(path):
                entry["opaque"] = True
        entries[path.relative_to(folder).as_posix()] = entry
    return entries


def restore(folder, entries):
    for name, entry in entries.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if "link" in entry:
            path.symlink_to(entry["link"].replace("$ROOT", str(folder)))
        elif "whiteout" in entry:
            os.mknod(path, stat.S_IFCHR, 0)
        elif "text" in entry:
            path.write_text(entry["text"].replace("$ROOT", str(folder)), encoding="utf-8")
        else:
            path.mkdir(exist_ok=True)
        if "opaque" in entry:
            os.setxattr(path, "user.overlay.opaque", b"y")
    for name, entry in reversed(entries.items()):  # A folder's mode may forbid filling it.
        if "mode" in entry:
            (folder / name).chmod(int(entry["mode"], 8))
