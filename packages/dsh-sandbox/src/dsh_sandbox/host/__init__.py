"""All that this package knows of Hermes. Each call goes through a row of the table in `needs`.

It knows nothing of policies, sandboxes or SSH.
"""
