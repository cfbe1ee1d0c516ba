"""The calls of a function, each with the function that makes it."""

import re

from ...analysis.address import at_symbol
from ...analysis.export_lists import is_export
from ...analysis.targets import Target, is_function, original
from ...analysis.uses import find_uses
from ...answers import Places, Spot
from ...client.replies import TYPE_KINDS
from ...client.requests import Client
from ...client.router import Router
from ..query import Query


def run(query: Query, router: Router) -> Places:
    return at_symbol(router, query, _callers)


def _callers(client: Client, target: Target) -> Places:
    """Built on the cross-checked references, so it sees aliases and works without a call hierarchy."""
    target = original(client, target)
    uses = find_uses(client, target)
    sites = client.code.names_in(client.incoming_calls(target.spot), target.name)
    found, handed_on = [], []
    for spot in sorted((uses.confirmed | sites) - uses.declarations):
        if client.outlines.declared_at(spot):
            continue
        if spot in sites or _is_call(client, spot):
            found.append(client.code.place(spot)._replace(name=_owner(client, spot)))
        elif not client.code.in_import(spot) and not is_export(client, spot, target.name):
            # A function that is passed as a value is called by someone whom no server can name.
            handed_on.append(client.code.place(spot))
    doubtful = [place for place in uses.doubtful(client) if place.spot not in sites]
    return Places(client.root, found, handed_on + doubtful, len(uses.unchecked.keys() - sites))


def _owner(client: Client, call: Spot) -> str:
    named = [each for each in client.outlines.enclosing(call) if re.fullmatch(r"[\w$#~:-]+", each.word)]
    owners = (each for each in named if each.kind in TYPE_KINDS or is_function(client, call.path, each))
    return next((each.qualified for each in owners), "<module>")


def _is_call(client: Client, spot: Spot) -> bool:
    code, word = client.code, client.code.word_at(spot)
    follows = word and code.followed_by(spot._replace(col=word.start()), word[0], client.language.call)
    return bool(follows or code.preceded_by(spot, client.language.call_prefix))
