"""The project on disk: its root, its files, their text and their changes; and the table of languages.

It only reads, and knows nothing of servers.
"""
