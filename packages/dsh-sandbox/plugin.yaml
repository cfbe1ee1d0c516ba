name: dsh-sandbox
version: 0.1.0
description: Run Hermes Agent's commands confined by bubblewrap, or on named SSH hosts
