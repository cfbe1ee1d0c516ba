"""Uses in files that git ignores. Generated code is among them, and several servers pass it over."""

from ...answers import Spot
from ...client.requests import Client
from .cross_check import Uses

_CHECKED_MATCHES = 100
_FOLDERS_NAMED = 5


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


def note_unsearched_folders(client: Client) -> None:
    """Nothing is known of the part of an ignored folder that was not listed, so it may hold a use."""
    if folders := [client.shown(folder) for folder in client.supervisor.listing.cut_short]:
        more = f" and {len(folders) - _FOLDERS_NAMED} more" if len(folders) > _FOLDERS_NAMED else ""
        client.doubt(
            f"what git ignores in {', '.join(folders[:_FOLDERS_NAMED])}{more} is too large to search whole; "
            "name a folder in `.ignore` to leave it out, or after a `!` to have it searched"
        )
