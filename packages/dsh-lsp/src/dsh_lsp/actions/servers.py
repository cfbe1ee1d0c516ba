"""Which servers are installed, and where they are running."""

import os
from concurrent.futures import ThreadPoolExecutor

from ..answers import Inventory, ServerStatus
from ..catalog.binaries import find_programs, is_alive
from ..catalog.servers import Server
from ..client.router import Router
from ..project.workspace import current_project
from .query import Query


def run(query: Query, router: Router) -> Inventory:
    caller, catalog, running = router.caller, router.catalog, router.pool.running()
    workspace = current_project(os.path.realpath(caller.cwd))

    def state(server: Server) -> str:
        if server in catalog.disabled:
            return "disabled"
        programs = find_programs(server, workspace, caller)
        return "installed" if any(is_alive(server, program, caller) for program in programs) else "missing"

    def status(server: Server) -> ServerStatus:
        roots = [root for name, root in running if name == server.name]
        return ServerStatus(server.name, list(server.language.ids), state(server), roots, server.install)

    # Each program is run for its version, and some take a second to start.
    with ThreadPoolExecutor(4) as threads:
        return Inventory(list(threads.map(status, catalog.servers + catalog.disabled)))
