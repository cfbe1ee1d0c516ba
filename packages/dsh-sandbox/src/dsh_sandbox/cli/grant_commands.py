"""`dsh-sandbox allow`, `revoke`, `status` and `exec`: a person's hold on the lasting sandboxes."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence

from ..confine.policy import known_paths
from ..errors import Denied, SandboxError
from ..host import access
from ..terminal import boundary, visitor
from ..terminal.grants import Grant, Grants
from .shared import Answer, escaped, load


def _as_json(grants: Sequence[Grant]) -> list[dict[str, str]]:
    return [{"kind": each.kind, "value": each.value, "conversation": each.conversation} for each in grants]


def _listed(grants: Sequence[Grant]) -> str:
    return escaped(", ".join(dict.fromkeys(f"the {each.kind} {each.value}" for each in grants)))


def _wanted(args: Namespace, project: str) -> list[Grant]:
    if os.environ.get(known_paths.INSIDE_VARIABLE):
        raise Denied("This runs inside the sandbox. Only the user can change its grants, from outside.")
    return boundary.requested(project, args.here, names=args.domain, paths=args.path, ports=args.port)


def allow(args: Namespace) -> Answer:
    chosen, machine = load()
    project = boundary.place_of(args.here, machine, chosen).project
    boundary.check(wanted := _wanted(args, project), machine, chosen)
    Grants(machine).add(wanted)
    text = f"Allowed {_listed(wanted)} in {escaped(project)}, from the next command."
    return Answer({"project": project, "allowed": _as_json(wanted)}, text)


def revoke(args: Namespace) -> Answer:
    chosen, machine = load()
    project, store = boundary.place_of(args.here, machine, chosen).project, Grants(machine)
    wanted, given = _wanted(args, project), store.of_project(project)
    named = {(each.kind, each.value) for each in wanted}
    if not named and not args.all:
        raise SandboxError("SANDBOX_BAD_ARGS", "Name a domain, path or port, or use --all.")
    if unknown := [
        each for each in wanted if (each.kind, each.value) not in {(g.kind, g.value) for g in given}
    ]:
        message = f"Nothing was revoked: {project} has no grant for {_listed(unknown)}. `status` lists them."
        raise SandboxError("SANDBOX_UNKNOWN_GRANT", message)
    store.remove(revoked := [each for each in given if args.all or (each.kind, each.value) in named])
    text = f"Revoked {_listed(revoked)}, from the next command." if revoked else "There are no grants."
    return Answer({"project": project, "revoked": _as_json(revoked)}, text)


def status(args: Namespace) -> Answer:
    chosen, machine = load()
    place = boundary.place_of(args.here, machine, chosen)
    limits, grants = (
        boundary.boundary_of(place, "", machine, chosen),
        Grants(machine).of_project(place.project),
    )
    confined = access.configured_backend() == access.CONFINED_BACKEND
    running = [conversation for _, conversation in visitor.conversations_in(place.project)]
    fields = {
        "confined": confined,
        "project": place.project,
        "read_only": bool(limits.why_read_only),
        "allowed_domains": list(chosen.allowed_domains or ()),
        "writable": list(chosen.writable),
        "grants": _as_json(grants),
        "running": running,
    }

    def lines() -> Iterator[str]:
        yield "The terminal is confined." if confined else "The terminal is not confined."
        yield f"Project: {place.project}" + (
            f" (read-only: {limits.why_read_only})" * bool(limits.why_read_only)
        )
        yield from (
            f"  domain {name}, by the setting allowed_domains" for name in chosen.allowed_domains or ()
        )
        yield from (f"  path {path}, by the setting writable" for path in chosen.writable)
        for each in grants:
            reach = f"conversation {each.conversation}" if each.conversation else "the project"
            reason = boundary.why_overruled(each, machine, chosen)
            yield f"  {each.kind} {each.value}, granted for {reach}" + (
                f"; without effect: it {reason}" * bool(reason)
            )
        yield from ["  No grants."] * (not grants)
        yield from (f"A sandbox is running for conversation {conversation}." for conversation in running)

    return Answer(fields, "\n".join(map(escaped, lines())))


def execute(args: Namespace) -> int:
    answer = visitor.visit(args)
    if "error" in answer:
        raise SandboxError(str(answer["code"]), str(answer["error"]))
    return visitor.report(answer)
