"""Start the first of a language's servers that works."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...caller import Caller
from ...catalog import binaries
from ...catalog.launch_options import Project
from ...catalog.servers import Server
from ...deadline import Deadline
from ...errors import LspError
from ...project.listing.tree import Listing
from ...wire.connection import Refused, ServerGone, ServerKilled
from ...wire.process import ServerProcess
from .session import Session


def launch(
    candidates: Sequence[Server],
    project: Project,
    look: Callable[[Server], Listing],
    caller: Caller,
    deadline: Deadline,
) -> Session:
    """The process is started first, and `look` lists the project's files while it comes up."""
    failures: list[str] = []
    for server in candidates:
        for program in binaries.find_programs(server, project.workspace, caller):
            start = partial(_start, server, program, project, look, caller, deadline)
            try:
                # One kill says nothing against a program, and the next server may be a weaker one.
                with suppress(ServerKilled):
                    return start()
                return start()
            except (ServerGone, Refused, OSError) as error:
                # An older TypeScript compiler is not a broken server.
                if not server.shares_name or binaries.is_alive(server, program, caller):
                    failures.append(f"{program} did not start: {error}")
    fix = "Install " + "; or ".join(f"{server.name} with: {server.install}" for server in candidates)
    if failures:
        raise LspError("LSP_SPAWN", "\n".join([*failures[:3], fix]))
    raise LspError("LSP_UNAVAILABLE", f"No server for {candidates[0].language.name} is installed. {fix}")


def _start(
    server: Server,
    program: str,
    project: Project,
    look: Callable[[Server], Listing],
    caller: Caller,
    deadline: Deadline,
) -> Session:
    shutil.rmtree(project.scratch, ignore_errors=True)
    os.makedirs(project.scratch, exist_ok=True)
    options = server.tailor(project)
    root = project.workspace.root
    # Whatever the server leaves in its temporary folder goes when the server does.
    env = binaries.environment(server, caller, {"PWD": root, "TMPDIR": project.scratch, **options.env})
    argv = [*binaries.command(server, program, caller), *options.arguments]
    process = ServerProcess(argv, root, env, project.cache)
    try:
        options = server.tailor(project._replace(listing=look(server)))
        for name, content in options.files.items():
            _create(Path(name), content)
    except BaseException:
        process.kill()
        raise
    session = Session(server, program, process, root, options)
    try:
        session.initialize(deadline)
    except BaseException:
        session.connection.close()
        raise
    return session


def _create(path: Path, content: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Writing through an old link would overwrite the project's own file.
    path.unlink(missing_ok=True)
    if isinstance(content, Path):
        path.symlink_to(content)
    else:
        path.write_text(content, encoding="utf-8", errors="surrogateescape")
