"""Put an agent's plan on Hermes' Kanban board, where it outlives the conversation."""

import json
import shlex
from dataclasses import asdict
from pathlib import Path

from ...errors import LoopguardError
from ...host import terminal
from ...storage import write_atomically
from ..checks import Command, Shell, failure_of
from ..graph.definition import Graph


def submit(home: Path, plan: Graph, name: str, shell: Shell) -> str:
    """Returns what to tell the user. It goes through the agent's terminal, so the operator's rules hold."""
    home = home.absolute()
    nodes = {
        node.id: {field: value for field, value in asdict(node).items() if value and field != "id"}
        for node in plan.in_order()
    }
    path = home / "graphs" / f"{name}.yaml"
    write_atomically(path, json.dumps({"nodes": nodes}, ensure_ascii=False, indent=1) + "\n")
    profile = home.name if home.parent.name == "profiles" else "default"
    words = [*terminal.our_command(), "graph", "submit", str(path), f"--assignee={profile}"]
    if failure := failure_of(Command(f"HERMES_HOME={shlex.quote(str(home))} {shlex.join(words)}"), shell):
        raise LoopguardError("LOOPGUARD_UNAVAILABLE", f"The plan is not on the Kanban board: {failure}")
    # A graph's state belongs to a folder, and the user may not be in the agent's.
    status = ["dsh-loopguard", "graph", "status", name, "--project", shell(Command("pwd")).output.strip()]
    return (
        f"The work is not done yet: it is on the Kanban board as {len(nodes)} cards, which Hermes' gateway "
        f"runs. `{shlex.join(status)}` shows how far it is, and where its results are."
    )
