"""Answer a query. The tool, the command line and programs all come through here."""

import atexit

from .actions.query import Query
from .actions.table import ACTIONS
from .answers import Answer
from .caller import Caller
from .catalog.providers import load_catalog
from .client.pool import Pool
from .client.router import Router
from .deadline import Deadline

POOL = Pool()
atexit.register(POOL.close)


def navigate(query: Query, caller: Caller, pool: Pool = POOL) -> Answer:
    """Raises `LspError`. The servers stay in the pool for the next query."""
    deadline = Deadline.after(caller.settings.timeout, caller.interrupted)
    router = Router(caller, pool, load_catalog(caller.hermes_home), deadline)
    run = ACTIONS[query.action].handler()
    return Answer(run(query, router), list(router.doubts))
