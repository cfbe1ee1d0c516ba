"""Settle each match of a name in the text that the server did not list: it is a use, may be one, or is not.

It is given the symbol and the server's answer, and knows nothing of how they were found.
"""
