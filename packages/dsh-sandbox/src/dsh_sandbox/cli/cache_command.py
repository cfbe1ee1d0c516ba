"""`dsh-sandbox cache`: see and empty the projects' private caches."""

import os
from argparse import Namespace
from datetime import datetime

from .._common import console
from ..confine.caches import CacheStore
from ..confine.policy import project_of
from .shared import escaped, load


def show_list(args: Namespace) -> int:
    chosen, machine = load()
    with console.progress("Measuring"):
        entries = CacheStore(machine, chosen).entries()
    rows = [
        {
            "project": entry.project,
            "bytes": entry.size,
            "last_used": datetime.fromtimestamp(entry.last_used).astimezone().isoformat(timespec="seconds"),
            "folder": entry.folder,
        }
        for entry in entries
    ]
    if args.json:
        console.print_json({"caches": rows})
        return 0
    for entry in entries:
        day = datetime.fromtimestamp(entry.last_used).astimezone().date()
        console.say(f"{entry.size / 2**20:9.1f} MB  last used {day}  {escaped(entry.project)}")
    if not entries:
        console.say("No caches.")
    return 0


def clear(args: Namespace) -> int:
    chosen, machine = load()
    store, named = CacheStore(machine, chosen), os.path.realpath(args.project)
    known = [entry.project for entry in store.entries()]
    # A project that was deleted has no checkout to find any more.
    wanted = named if named in known else project_of(named, machine)
    cleared = [project for project in known if args.all or project == wanted]
    for project in cleared:
        with console.progress("Clearing"):
            store.clear(project)
    if args.json:
        console.print_json({"cleared": cleared})
    elif cleared:
        console.say("\n".join(f"Cleared the caches of {escaped(project)}." for project in cleared))
    else:
        console.say("No caches." if args.all else f"{escaped(wanted)} has no caches. --all clears them all.")
    return 0
