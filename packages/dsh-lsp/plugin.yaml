name: dsh-lsp
version: 0.1.0
description: Code navigation for Hermes Agent that is complete, or says that it is not
provides_tools:
  - lsp
provides_hooks:
  - pre_llm_call
  - subagent_start
