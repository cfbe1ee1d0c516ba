"""Previews: run on an overlay of the workspace, then keep the changes or throw them away.

It runs commands only through `run.py`, and knows nothing of bubblewrap.
"""
