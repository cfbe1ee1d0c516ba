"""Hear from Linux of changes in folders. An event is queued before its write returns, so silence is proof."""

import ctypes
import os
import struct
import sys
import weakref
from typing import NamedTuple

_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8
_MOVED, _CREATE, _DELETE, _DELETE_SELF, _MOVE_SELF = 0xC0, 0x100, 0x200, 0x400, 0x800
_OVERFLOW, _ONLY_FOLDERS, _IS_FOLDER = 0x4000, 0x1000000, 0x40000000
# A write through a memory map shows only when the file is closed.
_CONTENT = _MODIFY | _ATTRIB | _CLOSE_WRITE
_WANTED = _CONTENT | _MOVED | _CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF | _ONLY_FOLDERS
_HEADER = struct.Struct("iIII")
_READ_BYTES = 1 << 16
_MAX_READS = 64
_OVERLAY = 0x794C7630
# On any other, such as NFS, FUSE or a virtual machine's share, files can change without this kernel.
_LOCAL_FILE_SYSTEMS = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0x2FC12FC1: "zfs",
    0xF2F52010: "f2fs",
    0xCA451A4E: "bcachefs",
    0x01021994: "tmpfs",
    _OVERLAY: "overlay",
}
_ROOT_DEVICE = os.stat("/").st_dev

_libc = ctypes.CDLL(None, use_errno=True)


class Event(NamedTuple):
    name: str
    """Of an entry in a watched folder. Empty if anything may have changed."""
    is_edit: bool
    """A file's content or attributes changed, and no entry came or went."""


class Watcher:
    """Once it cannot watch a folder, it gives back all its watches and stays inactive."""

    def __init__(self) -> None:
        self._descriptor = -1
        self._process = os.getpid()
        self._devices: set[int] = set()
        self._watches: set[int] = set()
        if sys.platform == "linux":
            self._descriptor = _libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._descriptor >= 0:
            self._close = weakref.finalize(self, os.close, self._descriptor)

    @property
    def active(self) -> bool:
        # A forked child must not take its parent's events.
        return self._descriptor >= 0 and self._process == os.getpid()

    def add(self, folder: str, device: int) -> int:
        """Returns the watch's number, or -1."""
        if not self.active:
            return -1
        name = os.fsencode(folder)
        is_local = device in self._devices or self._is_local(name, device)
        watch: int = _libc.inotify_add_watch(self._descriptor, name, _WANTED) if is_local else -1
        if watch >= 0:
            self._devices.add(device)
            self._watches.add(watch)
        elif os.access(folder, os.R_OK):
            # Of a folder that is gone or forbidden, its parent's watch tells.
            self.close()
        return watch

    def keep_only(self, watches: set[int]) -> None:
        for watch in self._watches - watches if self.active else ():
            _libc.inotify_rm_watch(self._descriptor, watch)
        self._watches &= watches

    def drain(self) -> set[Event]:
        """What has happened since the last call."""
        events: set[Event] = set()
        for _ in range(_MAX_READS if self.active else 0):
            try:
                data, offset = os.read(self._descriptor, _READ_BYTES), 0
            except BlockingIOError:
                return events
            while offset < len(data):
                watch, mask, _, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                if watch in self._watches or mask & _OVERFLOW:
                    name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    events.add(Event(name, bool(mask & _CONTENT and not mask & _IS_FOLDER)))
        return {Event("", is_edit=False)}

    def close(self) -> None:
        if self._descriptor >= 0:
            self._descriptor = -1
            self._close()

    def _is_local(self, folder: bytes, device: int) -> bool:
        return _file_system(folder) in _LOCAL_FILE_SYSTEMS and not changes_beneath(folder, device)


def changes_beneath(folder: str | bytes, device: int) -> bool:
    """Whether it lies on an overlay, where a write to a lower layer gives no event and no folder a new stamp.

    Only a container's root lies on layers that stay fixed.
    """
    return device != _ROOT_DEVICE and _file_system(os.fsencode(folder)) == _OVERLAY


def _file_system(folder: bytes) -> int:
    statfs = (ctypes.c_ulong * 32)()  # Its first field is the type.
    return statfs[0] & 0xFFFFFFFF if sys.platform == "linux" and _libc.statfs(folder, statfs) == 0 else 0
