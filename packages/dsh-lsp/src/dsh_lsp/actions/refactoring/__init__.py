"""The actions that change code. Each drafts an edit, and leaves its checks and its writing to `editing`."""
