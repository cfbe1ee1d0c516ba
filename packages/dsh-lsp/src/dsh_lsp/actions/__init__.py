"""One table of actions, and one module for each. They see typed values, and never LSP's JSON."""
