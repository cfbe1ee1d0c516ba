"""Commands and files on the SSH hosts that the operator names.

It knows nothing of Hermes or of the sandbox.
"""
