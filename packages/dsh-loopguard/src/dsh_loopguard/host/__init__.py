"""All that knows Hermes: its imports (the table in `needs`), its database, its wording and its formats.

It knows nothing of the guard, loops or skill environments.
"""
