"""Find the settings in config.yaml that Hermes never hands to us: misplaced, overridden or unreadable.

The loaded configuration can't show these, so this reads the file's own structure.
"""

import re
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .profile import TooManyAliases, compose_config, construct_config
from .settings import place_of
from .validation import Problem, did_you_mean

_DEEPEST = 8
_LIKE_OUR_NAME = 0.75
# Hermes has top-level keys with these names, so they are no slip there.
_HERMES_OWN = ("platforms", "loops", "timeout")
_PROJECT = "dsh-tools"
_PLUGINS = frozenset({"dsh_lsp", "dsh_sandbox", "dsh_loopguard"})
_IN_SEVERAL_PLUGINS = ("platforms", "allow_host")
# With every item commented out, such a list is no list, which allows everything.
_OPEN_WHEN_BLANK = ("allowed_domains", "writable_roots")
# What the words of other sandboxes' settings are called here.
_SYNONYMS = {
    **dict.fromkeys(("deny", "denied", "secret", "secrets", "mask"), "hide"),
    **dict.fromkeys(("network", "offline", "internet"), "allow_network"),
    **dict.fromkeys(("domains", "hosts", "allowlist"), "allowed_domains"),
}
# A second `plugins:` block, pasted for its settings, makes Hermes 0.19 load no plugin at all.
_ENABLED = ("plugins", "enabled")


class _Key(NamedTuple):
    path: tuple[str, ...]
    line: int
    overridden: bool
    """It lies under a key that the same mapping has again further down, and YAML keeps only the last."""
    dotted: bool = False
    blank: bool = False


def find_slips(
    file: Path, plugin: str, names: Collection[str], sections: Collection[str] = ()
) -> tuple[Problem, ...]:
    """`names` are the plugin's settings, and `sections` the top-level keys that it also reads."""
    try:
        content = file.read_bytes()
    except FileNotFoundError:
        return ()
    except OSError as error:
        return (Problem("", f"{file} can't be read: {error.strerror}. Correct its permissions."),)
    return _slips(content, file, plugin, tuple(names), tuple(sections))


@lru_cache(maxsize=16)
def _slips(
    content: bytes, file: Path, plugin: str, names: tuple[str, ...], sections: tuple[str, ...]
) -> tuple[Problem, ...]:
    try:
        root = compose_config(content.decode("utf-8-sig"))
        keys = list(_keys(root, _Key((), 0, overridden=False)))
        construct_config(root)  # One value that can't be built, such as `!word`, loses the whole file.
    except TooManyAliases as error:
        return (Problem("", f"{file}: {error}"),)
    except UnicodeError:
        return (Problem("", f"{file} is not UTF-8, so Hermes can't read it. Save it as UTF-8."),)
    except Exception as error:  # noqa: BLE001 - ruamel lets errors of every kind out
        mark = getattr(error, "problem_mark", None)
        where = f"{file}, line {mark.line + 1}" if mark else file
        cause = getattr(error, "problem", None) or type(error).__name__
        return (Problem("", f"{where}: not valid YAML ({cause}). Check the indentation and the quotes."),)
    if root is not None and root.id != "mapping" and not root.tag.endswith("null"):
        return (Problem("", f"{file} must be a mapping of names to values."),)
    found: dict[str, Problem] = {}
    for key in keys:
        if slip := _slip(key, plugin, names, sections):
            found.setdefault(slip.key, Problem(slip.key, f"{file}, line {key.line}: {slip.message}"))
    return tuple(found.values())


def _keys(node: Any, above: _Key) -> Iterator[_Key]:
    if node is None or node.id == "scalar" or len(above.path) > _DEEPEST:
        return
    if node.id == "sequence":
        for item in node.value:
            yield from _keys(item, above._replace(path=(*above.path, "-")))
        return
    last = {str(name.value): name for name, _ in node.value}
    for name, value in node.value:
        parts = str(name.value).split(".")
        key = _Key(
            (*above.path, *parts),
            name.start_mark.line + 1,
            above.overridden or last[str(name.value)] is not name,
            above.dotted or len(parts) > 1,
            value.value == "" and value.tag.endswith("null"),
        )
        if name.value != "<<":
            yield key
            yield from _keys(value, key)
        else:  # A merge brings its keys to the level where it stands.
            for merged in value.value if value.id == "sequence" else [value]:
                yield from _keys(merged, key._replace(path=above.path))


def _slip(key: _Key, plugin: str, names: tuple[str, ...], sections: tuple[str, ...]) -> Problem | None:
    home, name = tuple(place_of(plugin).split(".")), key.path[-1]
    in_settings = key.path[: len(home)] == home and len(key.path) > len(home)
    if key.overridden and (in_settings or key.path[0] in sections or key.path == _ENABLED):
        setting = key.path[len(home)] if in_settings else key.path[0]
        return Problem(
            (in_settings and did_you_mean(setting, names)) or setting,
            f"{'.'.join(key.path)} has no effect, because it or a key above it is repeated further down. "
            "Merge the two.",
        )
    if in_settings and not key.dotted:
        first, *below = key.path[len(home) :]
        if first in names:
            if key.blank and not below and first in _OPEN_WHEN_BLANK:
                return Problem(first, f"{first} has no value. Write [] to allow none, or null for no limit.")
            return None
        if not below:
            return _renamed(name, names)
    if (meant := _setting_meant(key.path, plugin, names)) is None:
        return None
    return Problem(
        meant,
        f"{name} has no effect at {'.'.join(key.path[:-1]) or 'the top level'}. "
        f"Move it under {place_of(plugin)}, with each of those keys on a line of its own.",
    )


def _renamed(name: str, names: tuple[str, ...]) -> Problem | None:
    """Such as `hide_paths`, which is too far from `hide` for the check of the values to suggest it."""
    if did_you_mean(name, names):
        return None
    words = _spelt_as_ours(re.sub("(?<=[a-z])(?=[A-Z])", "_", name)).split("_")
    single = [each for each in names if "_" not in each]
    guesses = [*(did_you_mean(word, single) for word in words), *map(_SYNONYMS.get, words)]
    meant = next((guess for guess in guesses if guess in names), None)
    return Problem(meant, f"{name} has no effect. Did you mean {meant}?") if meant else None


def _setting_meant(path: tuple[str, ...], plugin: str, names: tuple[str, ...]) -> str | None:
    """The setting that a key outside the plugin's settings was meant to be, if any."""
    *above, name = map(_spelt_as_ours, path)
    # An MCP server may be called anything, and has a timeout of its own.
    if above[:1] == ["mcp_servers"]:
        return None
    if name not in names:
        ours = any(_resembles(each, plugin) for each in above[-2:] if "plugins" in above)
        return _nearly(name, names) if ours or above[-1:] == [_spelt_as_ours(plugin)] else None
    if not above:
        return None if name in _HERMES_OWN else name
    # Under the name of a plugin that may have such a setting, it is that plugin's business.
    siblings = () if name in _IN_SEVERAL_PLUGINS else _PLUGINS
    nameless = set(above) <= {"plugins", "entries", "settings", "_", _spelt_as_ours(_PROJECT), *siblings}
    return name if nameless or any(_resembles(each, plugin) for each in above) else None


def _spelt_as_ours(word: str) -> str:
    return word.lower().replace("-", "_")


def _nearly(word: str, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if SequenceMatcher(None, word.lower(), name).ratio() >= 0.85), None)


def _resembles(word: str, plugin: str) -> bool:
    return SequenceMatcher(None, word.lower().replace("_", "-"), plugin).ratio() >= _LIKE_OUR_NAME
