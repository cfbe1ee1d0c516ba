"""Turn an ordinary prompt into a loop or a graph, and hold the answer back until it is verified.

It builds on `graph`, and knows nothing of loop definitions or of the command line.
"""
