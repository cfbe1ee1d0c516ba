"""Take a workspace edit through checks and the server's verdict to a preview, or to a journalled write.

It is the only code that writes into a project, and does not know which action wants the edit.
"""
