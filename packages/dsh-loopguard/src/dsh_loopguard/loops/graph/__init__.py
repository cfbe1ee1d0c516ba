"""Task graphs: their definitions, their briefs and their handoffs. It knows nothing of `loop` or `auto`."""

from .definition import Graph, Node, parse_graph

__all__ = ["Graph", "Node", "parse_graph"]
