"""All that knows Hermes, which it reaches only through the table in `needs`.

It knows nothing of language servers or actions.
"""
