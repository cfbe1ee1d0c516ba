"""Move changes between a preview and the host: apply, undo and discard, whole or by path.

A journal is on disk before the host changes, and one replacement of the record accounts for what was done.
"""
