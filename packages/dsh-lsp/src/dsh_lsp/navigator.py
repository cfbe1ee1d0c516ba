"""Answer a query. The tool, the command line and programs all come through here."""

import atexit
import os

from .actions.files import with_existing_file
from .actions.query import Query
from .actions.table import ACTIONS
from .answers import Answer
from .caller import Caller
from .catalog.providers import load_catalog
from .client.lifecycle.pool import Pool
from .client.router import Router
from .deadline import Deadline
from .editing.pipeline import recover
from .errors import LspError

POOL = Pool()
atexit.register(POOL.close)


def navigate(query: Query, caller: Caller, pool: Pool = POOL) -> Answer:
    """Raises `LspError`. The servers stay in the pool for the next query."""
    deadline = Deadline.after(caller.settings.timeout, caller.interrupted)
    router = Router(caller, pool, load_catalog(caller.hermes_home), deadline)
    query = with_existing_file(query, router)
    recovered = recover(router, os.path.realpath(os.path.join(caller.cwd, os.path.expanduser(query.file))))
    run = ACTIONS[query.action].handler()
    try:
        return Answer(run(query, router), list(router.doubts), recovered)
    except LspError as error:
        if recovered:
            raise LspError(error.code, " ".join([*recovered, str(error)]), **error.details) from None
        raise
