name: dsh-loopguard
version: 0.1.0
description: Nudge Hermes Agent out of loops, and keep it on task
