"""A conversation's lasting sandbox: its boundary and grants, its shell, and keeping its protections current.

It knows nothing of Hermes, whose terminal back end and `sandbox` tool both call it.
"""
