"""The table of servers, the user's providers.json, and how to start each server for a project.

It sends no request to a server.
"""
