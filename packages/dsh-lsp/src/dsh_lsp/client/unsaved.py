"""Show a server other texts than those on disk for a while, and ask it about them."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from ..project.sources import Sources
from ..project.text import Text, Unreadable, read_text
from .requests import Client

_SHARE = 0.7


class _UnsavedSources(Sources):
    """Its searches still read the disk, so they are not to be used."""

    def __init__(self, client: Client, texts: Mapping[str, Text]) -> None:
        super().__init__(client.caller.read_refusal, client.deadline)
        self._unsaved = texts

    def text(self, path: str) -> Text:
        return self._unsaved[path] if path in self._unsaved else super().text(path)


@contextmanager
def with_texts(client: Client, texts: Mapping[str, Text]) -> Iterator[Client]:
    """A client for which these files hold these texts. It has doubts of its own, and a share of the time."""
    session = client.session

    def shown(text: Text) -> Text:
        return unconditional(client, text) if client.ignores_conditions else text

    # To a server, a link is another file.
    targets = {link: os.path.realpath(link) for link in client.supervisor.listing.links}
    texts = {**texts, **{link: texts[path] for link, path in targets.items() if path in texts}}
    # A server would take any file that is opened for code, and keep it.
    served = [path for path in texts if client.code.is_served(path)]
    session.is_spoiled |= bool(texts) and session.server.keeps_headers
    try:
        for path in served:
            client.supervisor.watch(path)
            session.overrule(path, shown(texts[path]))
        yield Client(
            client.supervisor,
            session,
            client.caller,
            client.deadline.share(_SHARE),
            _UnsavedSources(client, texts),
        )
    finally:
        for path in served:
            try:
                session.open(path, shown(read_text(path)))
            except Unreadable:
                session.close(path)


@contextmanager
def switched_on(client: Client) -> Iterator[Client]:
    """A client whose server takes all code as switched on. It reads the texts on disk, as ever."""
    texts = texts_with_conditions(client)
    changed = {path: new for path, text in texts.items() if (new := unconditional(client, text)) != text}
    with with_texts(client, changed):
        inner = Client(client.supervisor, client.session, client.caller, client.deadline, client.sources)
        inner.doubts, inner.ignores_conditions = client.doubts, True
        yield inner


def texts_with_conditions(client: Client) -> dict[str, Text]:
    code = client.code
    paths = dict.fromkeys(spot.path for spot in code.matches("cfg") if code.is_served(spot.path))
    return {path: client.sources.text(path) for path in paths}


def unconditional(client: Client, text: Text) -> Text:
    """`doc` is as long as `cfg` and does nothing, so every place stays where it is."""
    return replace(text, original=re.sub(client.language.condition, r"\1doc", text.original))
