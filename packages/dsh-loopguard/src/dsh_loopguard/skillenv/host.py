"""What skill environments need from Hermes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from ..errors import LoopguardError
from ..host import hermes_home
from .environments import Skill


def session_databases() -> list[Path]:
    """A gateway that serves several profiles keeps all their sessions in its own home."""
    try:
        from hermes_constants import get_process_hermes_home
    except ImportError:
        return [hermes_home() / "state.db"]
    return [home / "state.db" for home in dict.fromkeys((hermes_home(), get_process_hermes_home()))]


@contextmanager
def profile(home: Path | None) -> Iterator[None]:
    """Act in the profile with this home, if one is given."""
    if home is None:
        yield
        return
    from hermes_constants import reset_hermes_home_override, set_hermes_home_override

    token = set_hermes_home_override(str(home))
    try:
        yield
    finally:
        reset_hermes_home_override(token)


def installed_skills() -> list[Skill]:
    """Every skill that `skill_view` can find, the plugins' included."""
    try:
        from agent.skill_utils import get_all_skills_dirs, iter_skill_index_files
        from hermes_cli.plugins import discover_plugins, get_plugin_manager
    except ImportError as missing:
        raise LoopguardError(
            "HEV_UNAVAILABLE",
            "Hermes finds the skills, and it is not in this Python. Install dsh-loopguard beside it.",
        ) from missing
    skills = [
        Skill(
            _skill_name(file, file.stat().st_mtime_ns), file.parent, file.parent.relative_to(root).as_posix()
        )
        for root in get_all_skills_dirs()
        for file in iter_skill_index_files(root, "SKILL.md")
        if file.is_file()
    ]
    discover_plugins()
    plugins = get_plugin_manager()._plugin_skills
    return skills + [Skill(name, Path(entry["path"]).parent) for name, entry in plugins.items()]


@lru_cache(maxsize=8192)
def _skill_name(file: Path, modified: int) -> str:
    from agent.skill_utils import parse_frontmatter

    try:
        front_matter, _ = parse_frontmatter(file.read_text(encoding="utf-8"))
    except (OSError, UnicodeError):
        return file.parent.name
    return str(front_matter.get("name", file.parent.name))


def skill_catalog() -> str:
    """The part of the system prompt that lists the skills."""
    from agent.prompt_builder import build_skills_system_prompt

    return str(build_skills_system_prompt())
