"""What the sandbox must know about git, which it learns by asking the host's own git.

It changes no repository, and knows nothing of rules or commands.
"""
