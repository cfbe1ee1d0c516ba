"""The skills and command links that the installer placed, so that it changes nothing else."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from provision import say

VERSION = 1


class Placed:
    def __init__(self, hermes_home: Path) -> None:
        self._skills = hermes_home / "skills"
        self._file = hermes_home / "state" / "dsh-tools-install.json"
        self._plugins = self._read()

    def add_skill(self, plugin: str, source: Path) -> None:
        category = re.search(
            r"^\s+category: (\S+)", (source / "SKILL.md").read_text(encoding="utf-8"), re.MULTILINE
        )
        name = f"{category[1] if category else 'general'}/{source.name}"
        target, skills = self._skills / name, self._of(plugin)["skills"]
        if os.path.lexists(target) and _digest(target) not in (skills.get(name), _digest(source)):
            say(f"Kept your own version of the skill {name}. Delete {target} to get ours")
            return
        say(f"Installing the skill {name}")
        target.parent.mkdir(parents=True, exist_ok=True)
        # Swapped in whole: half a copy would look like the user's edit to the next run.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as scratch:
            shutil.copytree(source, Path(scratch, "new"))
            if os.path.lexists(target):
                target.rename(Path(scratch, "old"))
            Path(scratch, "new").rename(target)
        skills[name] = _digest(source)
        self._save()

    def add_command(self, plugin: str, program: Path, link: Path, others: list[Placed]) -> None:
        """pipx, uv and Hermes' installer put only `hermes` on PATH. `others` are the other profiles."""
        if link.parent.resolve() == program.parent.resolve():
            return
        if link.resolve() != program.resolve():
            if os.path.lexists(link) and not any(each._made(plugin, link) for each in [self, *others]):
                say(f"Left {link} alone. The command is {program}, or `hermes {plugin}`")
                return
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(program)
        self._of(plugin)["links"][str(link)] = str(program)
        self._save()

    def holds(self, plugin: str) -> bool:
        return plugin in self._plugins

    def remove_skills(self, plugin: str) -> None:
        for name, digest in list(self._recorded(plugin, "skills").items()):
            target = self._skills / name
            if _digest(target) == digest and not target.is_symlink():
                shutil.rmtree(target)
            elif target.exists():
                say(f"Kept the skill {name}, which you edited")
            del self._of(plugin)["skills"][name]
            self._save()

    def remove_commands(self, plugin: str) -> None:
        for link in map(Path, self._recorded(plugin, "links")):
            if self._made(plugin, link):
                link.unlink()

    def forget(self, plugin: str) -> None:
        if self._plugins.pop(plugin, None):
            self._save()

    def _made(self, plugin: str, link: Path) -> bool:
        return link.is_symlink() and os.readlink(link) == self._recorded(plugin, "links").get(str(link))

    def _recorded(self, plugin: str, kind: str) -> dict[str, str]:
        return self._plugins.get(plugin, {}).get(kind, {})

    def _of(self, plugin: str) -> dict[str, dict[str, str]]:
        return self._plugins.setdefault(plugin, {"skills": {}, "links": {}})

    def _read(self) -> dict[str, dict[str, dict[str, str]]]:
        try:
            stored = json.loads(self._file.read_bytes())
            if stored["version"] > VERSION:
                sys.exit(f"{self._file} was written by a newer dsh-tools. Update this checkout.")
            plugins = stored["plugins"].items()
            return {
                name: {kind: dict(entry[kind]) for kind in ("skills", "links")} for name, entry in plugins
            }
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError, AttributeError) as failure:
            sys.exit(
                f"{self._file} is damaged ({failure}). Delete it; skills that differ from ours will be kept."
            )

    def _save(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft = self._file.with_suffix(".new")
        draft.write_text(json.dumps({"version": VERSION, "plugins": self._plugins}, indent=2) + "\n")
        draft.replace(self._file)


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            digest.update(
                os.fsencode(path.relative_to(folder)) + b"\0" + hashlib.sha256(path.read_bytes()).digest()
            )
    return digest.hexdigest()
