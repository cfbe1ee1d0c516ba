"""Which files belong to a project, and which of them have changed.

It knows nothing of the code in them.
"""
