"""Show a server other texts than those on disk for a while, and ask it about them."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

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
    # To a server, a link is another file.
    targets = {link: os.path.realpath(link) for link in client.supervisor.listing.links}
    texts = {**texts, **{link: texts[path] for link, path in targets.items() if path in texts}}
    session.is_spoiled |= bool(texts) and session.server.keeps_headers
    try:
        for path, text in texts.items():
            client.supervisor.watch(path)
            session.overrule(path, text)
        yield Client(
            client.supervisor,
            session,
            client.caller,
            client.deadline.share(_SHARE),
            _UnsavedSources(client, texts),
        )
    finally:
        for path in texts:
            try:
                session.open(path, read_text(path))
            except Unreadable:
                session.close(path)
