"""Drives a real Hermes with a scripted or a live model, and looks at what really happened."""

from .runner import HermesRunner
from .script import Reply, call, say
from .transcript import Request, Run, ToolResult
from .verifier import Verifier

__all__ = ["HermesRunner", "Reply", "Request", "Run", "ToolResult", "Verifier", "call", "say"]
