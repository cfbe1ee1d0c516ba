"""Turn a graph into Hermes Kanban cards."""

import hashlib
import shlex
from pathlib import Path

from ...host.delegation import kanban_board
from .briefs import brief
from .definition import Node
from .layout import Layout
from .offers import Offers
from .progress import ledger_of, make_folders


def submit(layout: Layout, advance: str, assignee: str) -> dict[str, str]:
    """The card's id for each unfinished node. `advance` is the command that advances this graph."""
    cards: dict[str, str] = {}
    with kanban_board(assignee) as add_card, ledger_of(layout) as ledger:
        make_folders(layout)
        # Profiles share a board, so the key names the folder and not just the workflow.
        graph_key = hashlib.sha256(bytes(layout.folder)).hexdigest()[:12]
        for node in layout.graph.in_order():
            if node.id not in ledger.finished:
                cards[node.id] = add_card(
                    title=f"{layout.graph.name}: {node.id}",
                    body=_body(layout, node, f"{advance} --node {shlex.quote(node.id)}"),
                    parents=[cards[name] for name in node.depends_on if name in cards],
                    idempotency_key=f"dsh-loopguard:{graph_key}:{ledger.run}:{node.id}",
                    goal_mode=bool(node.checks),
                    workspace_kind="dir",
                    workspace_path=str(Path.cwd()),
                )
        if layout.sandbox and layout.inbox:
            offers = Offers.read(layout.inbox)
            offers.cards |= {card: node for node, card in cards.items()}
            offers.write(layout.inbox)
    return cards


def _body(layout: Layout, node: Node, command: str) -> str:
    closing = f"\n{command}\nComplete this card only when it exits 0."
    if node.command:
        return (
            f"This step is code. Do not write its output yourself. Run:{closing} "
            "If it fails, block the card with what it printed."
        )
    opening = f"Your inputs and your file are closed to you until you run this, which exits 1:\n{command}\n\n"
    return (
        f"{node.task}\n\n{opening if layout.sandbox else ''}{brief(layout, node)}\n\n"
        f"Then hand your result off with:{closing} If it is rejected, mend what it names and run it again."
    )
