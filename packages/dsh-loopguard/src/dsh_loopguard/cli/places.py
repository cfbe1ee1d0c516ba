"""Choose where a command's checks run, by who gave it and whether the profile's terminal is confined."""

import hashlib
import json
import os
from argparse import Namespace

from ..errors import LoopguardError
from ..host import sandbox
from ..loops.graph.layout import Layout
from ..loops.graph.offers import Offers
from ..loops.relay import VARIABLE
from ..loops.workplace import AgentsSandbox, UsersSandbox, Workplace


def enter(args: Namespace) -> Workplace:
    project = os.path.expanduser(args.project or ".")
    if relayed := os.environ.get(VARIABLE):
        whose = json.loads(relayed)
        place = AgentsSandbox(
            whose["folder"], entry=lambda: whose["entry"], works_for=whose.get("inboxes", ())
        )
        place.move_to(project, whose["start"])
        return place
    if not os.path.isdir(project):
        raise LoopguardError("LOOPGUARD_BAD_ARGS", f"--project: {args.project} is not a folder.")
    if "HERMES_HOME" in os.environ:
        os.environ["HERMES_HOME"] = os.path.abspath(os.path.expanduser(os.environ["HERMES_HOME"]))
    os.chdir(project)
    if not sandbox.is_configured():
        return Workplace()
    # The same name each time, so that a loop goes on from the changes that were held for it.
    subject = [os.getcwd(), *(getattr(args, name, None) for name in ("name", "goal", "file"))]
    return UsersSandbox.named(f"loop-{hashlib.sha256(json.dumps(subject).encode()).hexdigest()[:12]}")


def refuse_to_agents(place: Workplace, command: str, instead: str) -> None:
    """For a command that starts other conversations, which a confined agent may not do this way."""
    if isinstance(place, AgentsSandbox):
        cause = f"`{command}` would start agents outside this sandbox, so only the user can run it."
        raise LoopguardError("LOOPGUARD_DENIED", f"{cause} {instead}")


def refuse_to_nodes(layout: Layout, command: str) -> None:
    """For a command that changes the other nodes' state."""
    place, inbox = layout.sandbox, layout.inbox
    if not (isinstance(place, AgentsSandbox) and inbox):
        return
    if str(inbox) in place.works_for or Offers.read(inbox).node_of_own_card():
        message = f"A node may not run `{command}` on its own graph. Say in your answer why it is needed."
        raise LoopguardError("LOOPGUARD_DENIED", message)
