"""The calls of a function, each with the function that makes it, and the calls of those in turn."""

import re

from ...analysis.address import at_symbol
from ...analysis.labels.enclosing import in_test, owners, with_owners
from ...analysis.labels.explained import explained_uses
from ...analysis.matches.export_lists import is_export
from ...analysis.targets import Target, original
from ...answers import Place, Places, Spot, Why
from ...client.replies import TYPE_KINDS
from ...client.requests import Client
from ...client.router import Router
from ..query import Query

_MAX_FOLLOWED = 100
_TEST_NAME = re.compile(r"(?i)test|benchmark|fuzz")


def run(query: Query, router: Router) -> Places:
    def callers(client: Client, target: Target) -> Places:
        places = _to_depth(client, original(client, target), query.depth or 1)
        return with_owners(client, places, query.offset, query.limit)

    return at_symbol(router, query, callers)


def _to_depth(client: Client, start: Target, most: int) -> Places:
    """Past the first level, a caller is listed once, with its first call."""
    found: dict[Spot, Place] = {}
    likely: dict[Spot, Place] = {}
    unlikely: dict[Spot, Place] = {}
    listed = set[tuple[str, str]]()
    queue, spare_time = [(start, 1)], client.deadline.share(0.7)
    queued = {start}
    for count, (target, depth) in enumerate(queue):
        if count and (count >= _MAX_FOLLOWED or spare_time.passed()):
            rest = f"the callers of {len(queue) - count} functions were not looked for"
            client.doubt(f"{rest}, from `{target.name}` at depth {depth} on; ask about those")
            break
        calls, sure, unsure = _callers(client, target)
        for call in calls:
            caller = (call.spot.path, call.name)
            if depth == 1 or caller not in listed:
                found.setdefault(call.spot, call._replace(depth=depth))
            listed.add(caller)
            if depth < most and (further := _affected(client, call)) and further not in queued:
                queued.add(further)
                queue.append((further, depth + 1))
        for kept, places in ((likely, sure), (unlikely, unsure)):
            for place in places:
                # Prose about a function further up says nothing of this one.
                if depth == 1 or kept is likely or place.why not in (Why.COMMENT, Why.STRING):
                    kept.setdefault(place.spot, place._replace(depth=depth) if depth > 1 else place)
    first = [
        each._replace(is_test=in_test(client, spot)) for spot, each in likely.items() if spot not in found
    ]
    last = [each for spot, each in unlikely.items() if spot not in found and spot not in likely]
    unchecked = sum(each.why == Why.UNCHECKED for each in first + last)
    return Places(client.root, list(found.values()), first + last, unchecked, likely=len(first))


def _callers(client: Client, target: Target) -> tuple[list[Place], list[Place], list[Place]]:
    """The calls, the likely ones and the unlikely ones.

    Built on the cross-checked references, so it sees aliases and works without a call hierarchy.
    """
    uses = explained_uses(client, target)
    sites = client.code.names_in(client.incoming_calls(target.spot), target.name)
    found, handed_on = [], []
    for spot in sorted((uses.confirmed | sites) - uses.declarations):
        if client.outlines.declared_at(spot):
            continue
        place = client.code.place(spot)
        if spot in sites or _is_call(client, spot):
            name = next((each.qualified for each in owners(client, spot)), "<module>")
            found.append(place._replace(name=name, is_test=in_test(client, spot)))
        elif not client.code.in_import(spot) and not is_export(client, spot, target.name):
            # A function that is passed as a value is called by someone whom no server can name.
            handed_on.append(place._replace(why=Why.VALUE))
    return found, handed_on + uses.unconfirmed[: uses.likely], uses.unconfirmed[uses.likely :]


def _affected(client: Client, call: Place) -> Target | None:
    """What other code has to name in order to make this call. Nothing calls a test."""
    language = client.language
    for symbol in owners(client, call.spot):
        if call.is_test and _TEST_NAME.match(symbol.word) and symbol.kind not in TYPE_KINDS:
            break
        # A constructor or an operator runs through its class, and a closure through its function.
        is_unnamed = re.fullmatch(language.implicit, symbol.word) or symbol.kind == "constructor"
        if not symbol.is_local and not is_unnamed:
            place = client.outlines.place(call.spot.path, symbol)
            if place and (word := client.code.word_at(place.spot)):
                return Target(place.spot, word[0])
    return None


def _is_call(client: Client, spot: Spot) -> bool:
    code, word = client.code, client.code.word_at(spot)
    follows = word and code.followed_by(spot._replace(col=word.start()), word[0], client.language.call)
    return bool(follows or code.preceded_by(spot, client.language.call_prefix))
