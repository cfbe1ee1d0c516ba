"""The rules for what is hidden inside a checkout, where git must not take a mask for a change."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from . import known_paths, repositories
from .git import config, keys
from .git.ask import read_start
from .git.config import UserConfig
from .git.keys import Setting
from .git.repository import Repository, holding
from .paths import within_any
from .protected_files import Found
from .rules import Draft, Intent

_REFUSAL = "echo dsh-sandbox: git cannot add a hidden file: %f >&2; exit 1"
_NPM_LOGIN = re.compile(
    r"(?im)^.*(_auth|_authToken|_password|npmAuthToken|npmAuthIdent)\s*[=:](?!\s*\W?\$\{).*\n?"
    r"|(?<=://)[^/\s:]*:(?!\$\{)[^/\s]*@"
)


def credentials(found: Found, exposed: Collection[str]) -> set[str]:
    """The files to hide from a command that has a network."""
    real = {os.path.realpath(path) for path in found.secrets if os.path.isfile(path) and _is_secret(path)}
    return {path for path in real | found.held_secrets | found.unlisted if path not in exposed}


def _is_secret(path: str) -> bool:
    name = os.path.basename(path)
    if name in known_paths.NPM_CONFIGS:
        return bool(_NPM_LOGIN.search(read_start(path)))
    if name.endswith(known_paths.ALWAYS_SECRET):
        return True
    sign = next((sign for names, sign in known_paths.SECRET_SIGNS.items() if name.endswith(names)), None)
    if name.startswith(known_paths.KEY_BEGINNINGS):
        sign = known_paths.PRIVATE_KEY_SIGN
    return not sign or bool(re.search(sign, read_start(path)))


def hide_credentials(
    files: Draft, paths: Collection[str], found: Found, exposed: Collection[str]
) -> list[str]:
    """Returns what was hidden. A file that is as git has it stays, since git would show it anyway."""
    index = repositories.tracked(paths, found.repositories)
    hidden = []
    for path in paths:
        if (path in index and not repositories.differs(path, index[path])) or files.hides(path):
            continue
        if os.path.basename(path) in known_paths.NPM_CONFIGS and path not in found.held_secrets:
            files.put(
                Intent.FILE, path, _NPM_LOGIN.sub("", read_start(path))
            )  # The registry is still needed.
        else:
            files.put(Intent.HIDE, path)
        hidden.append(path)
    for path in (
        f"{each.folder}/{name}" for each in found.repositories for name in repositories.CONFIG_NAMES
    ):
        text = os.fsencode(read_start(path))
        if path not in exposed and files.shows(path) and (shown := config.without_secrets(text)) != text:
            files.put(Intent.FILE, os.path.realpath(path), os.fsdecode(shown))
            hidden.append(path)
    return hidden


def mask_for_git(files: Draft, hidden: Iterable[str], checkouts: Sequence[Repository]) -> list[str]:
    """Let each hidden file that git tracks read as the index has it. Returns the other files."""
    paths = [path for path in hidden if "/.git/" not in f"{path}/" and holding(path, checkouts)]
    index = {
        path: entry
        for path, entry in repositories.tracked(paths, checkouts).items()
        if within_any(path, paths)
        and not files.shows(path)
        and os.path.lexists(path)
        and entry.mode != "160000"
    }
    for path, entry in index.items():
        repositories.show_committed(files, path, entry, checkouts)
    return [path for path in paths if path not in index and not os.path.isdir(path)]


def user_config_file(
    files: Draft,
    user: UserConfig,
    home: str,
    untracked: Sequence[str],
    ignored: Sequence[str],
    checkouts: Sequence[Repository],
) -> None:
    """The command's ~/.gitconfig.

    With it, git passes over what is `ignored` and the placeholders, and refuses a placeholder that is named.
    """
    settings = list(user.settings)
    patterns = list(_patterns(untracked, checkouts))
    for key, name, lines in (
        ("core.excludesfile", "ignore", [*patterns, *_patterns(ignored, checkouts)]),
        ("core.attributesfile", "attributes", [f"{each} filter=dsh-hidden" for each in patterns]),
    ):
        if lines:
            own = os.path.expanduser(dict(user.settings).get(key, f"{home}/.config/git/{name}"))
            text = read_start(own) if files.shows(os.path.realpath(own)) else ""
            path = f"{known_paths.OWN_FOLDER}/{name}"
            files.put(Intent.FILE, path, "\n".join([text, *lines, ""]))
            settings.append(Setting(key, path))
    if patterns:
        refusing = {"clean": _REFUSAL, "smudge": "cat", "required": "true"}
        settings += [Setting(f"filter.dsh-hidden.{name}", value) for name, value in refusing.items()]
    files.put(Intent.FILE, os.path.join(home, ".gitconfig"), keys.as_file(settings))


def _patterns(paths: Iterable[str], checkouts: Sequence[Repository]) -> Iterator[str]:
    for path in sorted(paths):
        if owner := holding(path, checkouts):
            yield "/" + re.sub(r"(?a)\s", "?", re.sub(r"[][*?\\]", r"\\\g<0>", owner.relative(path)))
