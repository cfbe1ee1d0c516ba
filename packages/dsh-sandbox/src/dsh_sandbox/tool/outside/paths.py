"""Whether the host may read or write a path for the model: only if a confined command could."""

import os
from functools import cached_property
from itertools import pairwise

from ...confine.policy import Policy, known_paths, make_policy, project_of
from ...confine.policy.paths import within, within_any
from ...confine.request import Mode, Scope
from ...host import access, hermes
from ...terminal.boundary import Boundary
from .. import lasting


class View:
    """The boundary as it is now. Each answer is a clause that starts with "the sandbox", or None."""

    def __init__(self, session_id: str, task_id: str) -> None:
        self._ids = session_id, task_id

    @cached_property
    def boundary(self) -> Boundary:
        return lasting.session_of(*self._ids, lasting.current_settings()).boundary

    @cached_property
    def _policy(self) -> Policy:
        """Without the guarded files, about which Hermes asks the user itself."""
        boundary = self.boundary
        mode = Mode.WRITE if boundary.holds else boundary.mode
        scope = Scope(boundary.workspace, mode, cwd=boundary.place.start)
        return make_policy(scope, boundary.machine, boundary.settings)

    def why_unreadable(self, path: str, *, but_for: tuple[str, ...] = ()) -> str | None:
        """`but_for` are folders of Hermes' own that may be read."""
        real, files = os.path.realpath(os.path.expanduser(path)), self._policy.files
        if within_any(real, (os.path.realpath(hermes.home() / name) for name in but_for)):
            return None
        project = self.boundary.place.project
        if self.boundary.holds and within(real, project) and access.is_confined(self._ids[1]):
            return f"the sandbox holds changes to {project}, and this tool would not see them"
        rule = files.rule(real)
        if rule.path in known_paths.PRIVATE_FOLDERS and not files.shows(real):
            return f"the sandbox has its own {rule.path}"
        # The host's /proc has every process's variables.
        is_kernels = rule.path == "/" and within_any(real, known_paths.KERNEL_TREES)
        return None if files.shows(real) and not is_kernels else f"the sandbox hides {real}"

    def why_unwritable(self, path: str) -> str | None:
        real, policy = os.path.realpath(path), self._policy
        if not within_any(real, policy.writable):
            return f"the sandbox can write only to {', '.join(policy.writable) or 'its own /tmp'}"
        if policy.files.can_write(real) and not _would_be_protected(real):
            return None
        return self.why_unreadable(real) or f"the sandbox protects {real}, since the host may execute it"

    def why_no_project(self, folder: str) -> str | None:
        """A folder below the project won't do, since a command could later put a symlink in its place."""
        boundary, operators = self.boundary, lasting.current_settings().writable
        spelled = os.path.expanduser(folder).rstrip("/")
        roots = [boundary.place.project, *map(os.path.realpath, operators)]
        is_inner = any(root != spelled and within(spelled, root) for root in self._policy.writable)
        if spelled in roots and not is_inner and project_of(spelled, boundary.machine) == spelled:
            return None
        return f"the sandbox's project is {boundary.place.project}, and only that folder itself may be named"


def _would_be_protected(path: str) -> bool:
    """By its name, for a file that is not there yet. No guard would review it afterwards."""
    parts = path.split("/")
    in_git = parts[parts.index(".git") :] if ".git" in parts else []
    return (
        parts[-1] == ".git"
        or not known_paths.GIT_PARTS.isdisjoint(in_git)
        or not (known_paths.EXECUTED | known_paths.EDITOR_FILES).isdisjoint(parts)
        or any(name in known_paths.EDITOR_FOLDERS.get(folder, ()) for folder, name in pairwise(parts))
    )
