name: dsh-lsp
version: 0.2.0
description: Code navigation for Hermes Agent that is complete, or says that it is not
license: MIT
provides_tools:
  - lsp
provides_hooks:
  - pre_llm_call
  - subagent_start
provides_middleware: []
python_dependencies:
  - chardet>=7.2,<8
  - pathspec>=0.12,<3
  - pydantic>=2.7,<4
  - ruamel.yaml>=0.17,<1
  - ty>=1.0,<3
config_schema:
  timeout:
    type: int
    default: 60
    description: Seconds that one call may take
  max_servers:
    type: int
    default: 6
    description: How many language servers may run at once
  idle_seconds:
    type: int
    default: 600
    description: Seconds after which an unused server is stopped
  project_binaries:
    type: bool
    default: true
    description: Use the language servers that a project has installed for itself
  platforms:
    type: list
    description: More platforms on which the tool may be used
  allow_host:
    type: bool
    default: false
    description: Work on this machine even when Hermes' terminal runs elsewhere
