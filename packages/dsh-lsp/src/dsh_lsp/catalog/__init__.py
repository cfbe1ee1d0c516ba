"""Know the languages and their servers, and how to start each for a project."""
