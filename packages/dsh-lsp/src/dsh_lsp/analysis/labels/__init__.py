"""What an answer says about a place besides where it is, so that the reader need not open the file.

Nothing here decides which places belong in an answer.
"""
