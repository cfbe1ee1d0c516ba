name: dsh-sandbox
version: 0.1.0
description: Run Hermes Agent's commands confined by bubblewrap, or on named SSH hosts
provides_tools: [sandbox, remote_hosts_list, remote_terminal, remote_read_file, remote_write_file]
provides_hooks: [pre_llm_call, pre_tool_call, subagent_start]
