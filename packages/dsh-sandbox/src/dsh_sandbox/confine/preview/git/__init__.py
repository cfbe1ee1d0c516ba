"""Hold what commands do to a repository as moved refs and staged files, on top of what the user does.

The host's git runs only plumbing here, and never with a configuration, hook or filter that is held.
"""
