"""The model's tools: check the arguments, pass Hermes' guards, call the core and shape the result.

It decides nothing about confinement, and reaches Hermes only through `host/`.
"""
