"""The whole core as one process in a conversation's sandbox, for when the agent's terminal is confined.
It knows nothing of Hermes, and of the sandbox only the words that run a program there.
"""
