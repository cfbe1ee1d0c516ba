"""Tell the user's commits from those that a command made or fetched, and find a file's content in them.

A command can write any ref and any object, and git does not check an object against its id when it reads
it. So trust starts from ids that were noted outside the sandbox, and each object on the way is hashed.
"""

import io
import os
from collections.abc import Iterable

from ..policy.git.repository import Repository, is_blob, object_id
from .files import Version
from .records import Ledger

_MAX_TIPS = 20_000


def catch_up(repository: Repository, ledger: Ledger, *, will_run: bool) -> None:
    """Put down what is new since the last look: to the commands, if one may have run, or else to the user."""
    tips = _commits(repository, "--no-walk=unsorted", "--all", "--reflog")
    if tips is not None and (new := set(tips).difference(ledger.known)):
        if not ledger.open:
            ledger.users = list(dict.fromkeys([*ledger.users, *sorted(new)]))[-_MAX_TIPS:]
        elif (made := _commits(repository, among=[*new, *(f"^{tip}" for tip in ledger.known)])) is None:
            tips = None
        else:
            ledger.made = sorted({*ledger.made, *made})
    if tips is not None:
        ledger.known = tips
    # While git can't answer, nothing that appears is taken for the user's.
    ledger.open = will_run or (tips is None and ledger.open)


def has_users_version(repository: Repository, ledger: Ledger, path: str, version: Version) -> bool:
    """Whether a commit of the user's gave the file this content and mode."""
    name, made = repository.relative(path), set(ledger.made)
    if not version.mode or not ledger.users or "\n" in name:
        return False
    touching = _commits(repository, "--full-history", among=ledger.users, path=name) or []
    candidates = [commit for commit in touching if commit not in made]
    blobs = repository.ask("cat-file", "--batch-check", stdin=_lines(f"{each}:{name}" for each in candidates))
    found = [os.fsdecode(line).split(" ")[0] for line in (blobs or b"").splitlines()]
    matching = {blob for blob in set(found) if is_blob(version.content, blob)}
    return any(
        _is_genuine(repository, ledger, commit, name)
        for commit, blob in zip(candidates, found, strict=False)
        if blob in matching and _entry(repository, commit, name) == [version.git_mode, "blob", blob]
    )


def lacks_by_the_users_will(repository: Repository, ledger: Ledger, path: str) -> bool:
    """Whether HEAD has no such file, and no command's commit is what took it away."""
    name = repository.relative(path)
    last = _commits(repository, "-1", among=["HEAD"], path=name)
    return last is not None and set(last).isdisjoint(ledger.made) and not _entry(repository, "HEAD", name)


def _entry(repository: Repository, commit: str, name: str) -> list[str]:
    return os.fsdecode(repository.ask("ls-tree", commit, "--", name) or b"").partition("\t")[0].split()


def _is_genuine(repository: Repository, ledger: Ledger, commit: str, name: str) -> bool:
    """Whether the objects from one of the user's tips down to the file's folder match their ids."""
    above: list[str] | None = []
    if commit not in ledger.users:
        above = _commits(repository, "--ancestry-path", among=[*ledger.users, f"^{commit}"])
        if not above:
            return False
    parts = name.split("/")
    wanted = [*(above or ()), commit, *(f"{commit}:{'/'.join(parts[:depth])}" for depth in range(len(parts)))]
    objects = io.BytesIO(repository.ask("cat-file", "--batch", stdin=_lines(wanted)) or b"")
    for _ in wanted:
        match objects.readline().decode(errors="replace").split():
            case [claimed, kind, size] if size.isdigit():
                if object_id(kind, objects.read(int(size) + 1)[:-1], claimed) != claimed:
                    return False
            case _:
                return False
    return True


def _commits(
    repository: Repository, *options: str, among: Iterable[str] = (), path: str = ""
) -> list[str] | None:
    words = ("rev-list", "--ignore-missing", *options, "--stdin", "--", *filter(None, [path]))
    listing = repository.ask(*words, stdin=_lines(among))
    return None if listing is None else listing.decode().split()


def _lines(texts: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{text}\n" for text in texts))
