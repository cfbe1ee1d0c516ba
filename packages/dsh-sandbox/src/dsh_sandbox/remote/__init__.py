"""The `remote_*` tools: commands and files on the SSH hosts that the operator named."""
