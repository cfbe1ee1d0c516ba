"""Take a workspace edit through checks, a preview and a commit that changes all files or none.

It is the only code that writes into a project, and does not know which action wants the edit.
"""
