name: dsh-loopguard
version: 0.2.0
description: Nudge Hermes Agent out of loops, and keep it on task
license: MIT
provides_tools:
  - hev_env
  - hev_skill
provides_hooks:
  - on_session_end
  - post_tool_call
  - pre_gateway_dispatch
  - pre_llm_call
  - pre_tool_call
  - subagent_start
  - transform_llm_output
  - transform_tool_result
provides_middleware:
  - llm_execution
  - tool_execution
python_dependencies:
  - jsonschema>=4.18,<6
  - pathspec>=0.12,<3
  - pydantic>=2.7,<4
  - ruamel.yaml>=0.17,<1
config_schema:
  thresholds:
    type: list
    description: Counts of identical calls that get a reminder. By default 3, 5, 8 and each doubling
  exclude:
    type: list
    description: Tools that neither count nor reset a count. By default the to-do list
  arg_preview:
    type: int
    default: 160
    description: Characters of the arguments that a reminder quotes
  disabled_rules:
    type: list
    description: Rules to turn off
  stop_after:
    type: int
    default: 0
    description: Refuse a call that has been made this many times with no progress. 0 is never
  loops:
    type: dict
    description: Automatic loops, with the keys auto, cron and max_attempts
  skill_envs:
    type: dict
    description: Skill environments. The key agent_tools gives the agent the hev tools
