"""Typed requests to a language server that is ready and has seen every change on disk.

Nothing above this folder sees LSP's JSON. It knows nothing of actions.
"""
