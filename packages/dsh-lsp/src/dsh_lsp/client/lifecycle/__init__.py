"""Start servers, keep each running and in step with the disk, and stop the idle ones.

It knows nothing of what a server is asked.
"""
