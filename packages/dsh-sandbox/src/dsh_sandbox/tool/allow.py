"""The action `allow`: put the model's wish for a wider boundary to the person, and to nobody else."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from ..errors import Denied
from ..host import consent, session
from ..terminal import boundary
from ..terminal.grants import Grant, Grants, Kind
from . import lasting
from .arguments import Reach, SandboxCall
from .calls import Call, Result

_EFFECTS = {
    Kind.DOMAIN: "reach {} and send it anything that they can read",
    Kind.PATH: "change the files in {}",
    Kind.PORT: "serve port {} on this machine's loopback",
}


def allow(call: Call, given: SandboxCall) -> Result:
    conversation = lasting.session_of(call.session_id, call.task_id, call.settings)
    machine, project = conversation.boundary.machine, conversation.boundary.place.project
    here = session.current_directory(call.task_id)
    wanted = boundary.requested(project, here, names=given.domains, paths=given.paths, ports=given.ports)
    boundary.check(wanted, machine, call.settings)
    store = Grants(machine)
    whole_project = given.scope is Reach.PROJECT
    owner = "" if whole_project else conversation.conversation
    held = {(each.kind, each.value) for each in store.in_force(project, owner)}
    if new := [each for each in wanted if (each.kind, each.value) not in held]:
        effects = "; ".join(_EFFECTS[each.kind].format(ascii(each.value)[1:-1]) for each in new)
        period = f"from now on in {project}" if whole_project else "for this conversation"
        answer = consent.ask(f"Let the agent's commands {effects}", f"This widens the sandbox {period}.")
        if answer is not consent.Answer.YES:
            raise Denied(_refusal(answer, new, project))
        store.add(replace(each, conversation=owner) for each in new)
    restart = " A new path replaces the sandbox, and ends its jobs." * any(
        each.kind is Kind.PATH for each in new
    )
    return {
        "allowed": [f"{each.kind} {each.value}" for each in wanted],
        "scope": given.scope,
        "note": f"It holds from the next command.{restart}",
    }


def _refusal(answer: consent.Answer, grants: Sequence[Grant], project: str) -> str:
    flags = shlex.join(word for each in grants for word in (f"--{each.kind}", each.value))
    cause = (
        "The user did not agree, or did not answer. Do not ask again."
        if answer is consent.Answer.NO
        else "Only a person can allow this, and none can be asked here."
    )
    return (
        f"{cause} The user can type `/sandbox allow {flags}` in a chat, or run `dsh-sandbox allow {flags}` "
        f"in {project}."
    )
