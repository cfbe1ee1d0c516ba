"""Read the project on disk: its root, its files, their text and their changes."""
