"""Bounded loops, task graphs and the automatic shape, over shared definitions, checks and the keep rate.

They do nothing until one is run or `loops.auto` is set, and know nothing of the guard or skill environments.
"""

MARK = "[dsh-loopguard]"
"""How each text begins that we put before a model or after its answer."""
NODE_BRIEF = f"{MARK} You are the node"
INBOX_SUFFIX = ".handoffs"
"""Of the folder that holds a graph's handoffs, where its workers are confined."""
