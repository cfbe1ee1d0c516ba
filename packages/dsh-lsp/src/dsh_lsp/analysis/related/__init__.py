"""The symbols that are tied to one another: classes and their members, overrides, stubs and copies.

It knows declarations, and nothing of where they are used.
"""
