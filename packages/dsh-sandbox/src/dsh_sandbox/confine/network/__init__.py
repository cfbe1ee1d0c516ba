"""The proxy through which a sandbox reaches the listed domains, and no others.

It is given a socket and a list, and knows nothing of policies or sandboxes.
"""
