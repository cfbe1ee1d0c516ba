"""The `sandbox` tool: commands confined by bubblewrap."""
