name: dsh-lsp
version: 0.1.0
description: Code navigation for Hermes Agent that is complete, or says that it is not
