"""Run a command confined: a request becomes a policy, and a back end carries the policy out.

It knows nothing of Hermes, of the tools' JSON or of remote hosts.
"""
