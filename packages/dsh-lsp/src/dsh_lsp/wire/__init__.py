"""JSON-RPC with a child process: framing, the connection, and the process group.

It uses only the standard library, and knows no particular server, language or project.
"""
