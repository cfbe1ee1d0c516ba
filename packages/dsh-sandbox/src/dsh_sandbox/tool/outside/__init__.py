"""Hold what Hermes does on the host, outside any sandbox, to the conversation's boundary.

It only judges calls. `host/outside.py` knows which of Hermes' tools reach the host, and how.
"""
