"""The part that runs on a host. It is sent there for each call, and must run on a bare Python 3.8.

It imports nothing else of this package, and never `typing`, which would slow every call.
"""
