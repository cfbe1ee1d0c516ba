name: dsh-sandbox
version: 0.2.0
description: Run Hermes Agent's commands confined by bubblewrap, or on named SSH hosts
license: MIT
provides_tools:
  - sandbox
  - remote_hosts_list
  - remote_terminal
  - remote_read_file
  - remote_write_file
  - remote_patch
  - remote_job
  - remote_copy
provides_hooks:
  - on_session_finalize
  - pre_llm_call
  - pre_tool_call
  - subagent_start
  - transform_llm_output
provides_middleware:
  - tool_execution
python_dependencies:
  - h11>=0.16,<1
  - pydantic>=2.7,<4
  - ruamel.yaml>=0.17,<1
config_schema:
  platforms:
    type: list
    description: More platforms on which the tools may be used
  allow_host:
    type: bool
    default: false
    description: Work on this machine even when Hermes' terminal runs elsewhere
  enforce:
    type: bool
    default: false
    description: Block the tools that would run commands unconfined
  enforce_files:
    type: bool
    default: false
    description: Hold Hermes' file tools to the sandbox's hidden and protected paths
  hold:
    type: bool
    default: false
    description: Hold all of the agent's changes to the project until you apply them
  allow_unconfined:
    type: list
    description: Tools that may run outside although the terminal is confined
  allow_network:
    type: bool
    default: true
    description: Let a call ask for the network
  allowed_domains:
    type: list
    description: If set, the only domains that a command can reach
  writable_roots:
    type: list
    description: If set, the only folders in which a workspace may be writable
  hide:
    type: list
    description: More paths or globs that commands cannot read
  expose:
    type: list
    description: Hidden paths that commands may read after all
  env_passthrough:
    type: list
    description: More variables that commands inherit
  max_memory_mb:
    type: int
    default: 16384
    description: Memory limit in MB, or 0 for none
  max_processes:
    type: int
    default: 4096
    description: Process limit, or 0 for none
  max_file_mb:
    type: int
    default: 16384
    description: Largest file in MB that a command may write, or 0 for no limit
  max_tmpfs_mb:
    type: int
    default: 4096
    description: Size in MB of each private temporary folder, or 0 for no limit
  max_output_chars:
    type: int
    default: 100000
    description: The most output that one result holds
  preview_ttl_hours:
    type: int
    default: 72
    description: Hours for which a preview is kept
  writable:
    type: list
    description: More folders that commands in the mode rw-workspace may write
  caches:
    type: bool
    default: true
    description: Give each project private package caches that last between calls
  max_cache_mb:
    type: int
    default: 10240
    description: Size in MB of each project's caches, or 0 for no limit
  cache_ttl_days:
    type: int
    default: 30
    description: Days for which a project's unused caches are kept
