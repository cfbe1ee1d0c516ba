"""Uses in files that git ignores. Generated code is among them, and several servers pass it over."""

from ...answers import Spot
from ...client.requests import Client
from .cross_check import Uses

_CHECKED_MATCHES = 100


def weigh_ignored_files(client: Client, uses: Uses) -> None:
    """Build products and copies hold the name too, so what resolves to another symbol is left out."""
    code, known = client.code, uses.confirmed | uses.declarations
    found = client.sources.search(code.ignored_files, uses.name)
    matches = [spot for spot in found if spot not in known and not code.in_comment(spot)]
    resolutions = client.definitions_of_each(matches[:_CHECKED_MATCHES])

    def may_be_use(spot: Spot) -> bool:
        names = code.names_in(resolutions[spot], uses.name)
        return not known.isdisjoint(names) or all(map(code.in_import, names))

    uses.suspect(filter(may_be_use, resolutions))
    uses.unchecked |= dict.fromkeys(spot for spot in matches if spot not in resolutions)


def note_unsearched_folders(client: Client, uses: Uses) -> None:
    """An ignored folder that uses the symbol in the part that was listed may do so in the rest."""
    for folder in client.supervisor.listing.cut_short:
        if any(
            spot.path.startswith(folder) for spot in (*uses.confirmed, *uses.unconfirmed, *uses.unchecked)
        ):
            client.doubt(
                f"{client.shown(folder[:-1])} is ignored by git and too large to search whole; "
                "name it in `.ignore`, after a `!` to have it searched"
            )
