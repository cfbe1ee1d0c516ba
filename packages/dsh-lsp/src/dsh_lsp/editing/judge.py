"""Have the server compare two versions of some files, and keep the problems that only the later one has."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..answers import Diagnostic
from ..client.diagnostics import NotChecked, by_severity, diagnostics_of_each, reported
from ..client.requests import Client
from ..client.router import Router
from ..client.unsaved import with_texts
from ..project.text import Text
from .plan import Plan
from .steps import relocated

MAX_USERS = 200
"""How many files are judged besides those that change."""

Problems = Mapping[str, Sequence[Diagnostic]]
Rewording = Callable[[str], str]
Key = Callable[[Diagnostic], tuple[str, ...]]
"""What two problems share if they are the same one."""


class Verdict(NamedTuple):
    new: Sequence[Diagnostic] | None
    """None if no file was judged."""
    unjudged: str = ""

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.new or () if each.severity == "e"]

    def without(self, lines: Collection[tuple[str, int]]) -> "Verdict":
        return self._replace(new=self.new and [each for each in self.new if each.span.start[:2] not in lines])


NOT_YET = Verdict(None, "files that move are judged once they have moved, and put back if that causes errors")


def judge(
    client: Client, texts: Mapping[str, Text], users: Iterable[str], reword: Rewording = str
) -> Verdict:
    """Judge texts that are not written yet. `reword` evens out what the edit changes in an old problem."""
    paths, gaps = to_judge(client, texts, users)
    try:
        with with_texts(client, texts) as edited:
            after = diagnostics_of_each(edited, paths)
        with with_texts(client, {}) as present:
            before = {path: list(reported(present, path)) for path in paths if _serious(after.get(path, ()))}
    except NotChecked as failure:
        return _failed(failure)
    return Verdict(only_new(before, after, reword), "; ".join([*gaps, *edited.doubts | present.doubts]))


def _failed(failure: NotChecked) -> Verdict:
    return Verdict(None, f"{failure!s:.200}")


def to_judge(client: Client, changed: Collection[str], users: Iterable[str]) -> tuple[list[str], list[str]]:
    """The changed files and as many of their users as may be judged, and what that leaves out."""
    others = [path for path in dict.fromkeys(users) if path not in changed and client.code.is_served(path)]
    gaps = [f"only {MAX_USERS} of {len(others)} files that use the changed ones were judged"]
    return [*filter(client.code.is_served, changed), *others[:MAX_USERS]], gaps * (len(others) > MAX_USERS)


def users_of(client: Client, paths: Collection[str], words: Iterable[str] = ()) -> list[str]:
    """The files that hold one of the words, or could import one of the paths."""
    language = client.language
    names = [*words, *sorted({language.module_name(path) for path in paths})]
    users = [spot.path for name in dict.fromkeys(names) if name for spot in client.code.matches(name)]
    if language.folder_is_module:
        folders = set(map(os.path.dirname, paths))
        users += [path for path in client.code.searched_files if os.path.dirname(path) in folders]
    return list(dict.fromkeys(users))


def only_new(
    before: Problems, after: Problems, reword: Rewording = str, others: Iterable[Key] = ()
) -> list[Diagnostic]:
    """Errors and warnings, errors first. Lines move, so a problem is known by its words and its line's."""
    keys: list[Key] = [
        lambda each: (each.code, reword(each.message), reword(each.source.strip())),
        # A message may list types in another order, or name a line.
        lambda each: (each.code or reword(each.message), reword(each.source.strip())),
        lambda each: (each.code, reword(each.message)),
        *others,
    ]
    found = []
    for path, items in after.items():
        old, new = _serious(before.get(path, ())), _serious(items)
        for key in keys:
            old, new = _unmatched(old, new, key), _unmatched(new, old, key)
        found += new
    return sorted(found, key=by_severity)


def _serious(items: Iterable[Diagnostic]) -> list[Diagnostic]:
    return [each for each in items if each.severity in "ew"]


def _unmatched(items: list[Diagnostic], others: list[Diagnostic], key: Key) -> list[Diagnostic]:
    spare, left = Counter(map(key, others)), []
    for item in items:
        spare[its_key := key(item)] -= 1
        if spare[its_key] < 0:
            left.append(item)
    return left


def judge_later(
    router: Router, client: Client, plan: Plan, users: Iterable[str], reword: Rewording = str
) -> Callable[[], Verdict]:
    """Note the problems of now, and return the function that compares them with those after the write."""
    paths, gaps = to_judge(client, plan.texts, users)
    try:
        with with_texts(client, {}) as present:
            problems = diagnostics_of_each(present, paths)
    except NotChecked as failure:
        return partial(_failed, failure)
    before = {relocated(path, plan.moves): each for path, each in problems.items()}

    def compare(client: Client) -> Verdict:
        after = diagnostics_of_each(client, list(before))
        return Verdict(only_new(before, after, reword))

    def judge_written() -> Verdict:
        if not before:
            return Verdict(None, "no server reads the files")
        # With doubts of its own: they are about the verdict, and do not make the edit incomplete.
        later = replace(router, doubts={})
        try:
            verdict = later.ask(next(iter(before)), compare)
        except NotChecked as failure:
            return _failed(failure)
        return verdict._replace(unjudged="; ".join([*gaps, *present.doubts | later.doubts]))

    return judge_written
