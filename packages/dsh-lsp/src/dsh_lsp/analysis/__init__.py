"""Find the symbol that was meant and all its uses, and check the server's answer against the text.

It writes no file, and takes each language's syntax from the language table.
"""
