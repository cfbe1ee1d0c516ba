"""The agent's `hev_env` and `hev_skill`, with the setting skill_envs.agent_tools."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import LoopguardError

if TYPE_CHECKING:
    from .commands import Commands, Outcome

ENV_ACTIONS = ["status", "list", "use", "quit", "create", "rename", "delete"]
SKILL_ACTIONS = ["list", "list_global", "add", "remove"]
ENV_SCHEMA: dict[str, Any] = {
    "name": "hev_env",
    "description": "Manage skill environments (skill allowlists). use and quit switch this conversation.",
    "parameters": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ENV_ACTIONS},
            "name": {"type": "string", "description": "The environment"},
            "new_name": {"type": "string", "description": "For rename"},
        },
        "required": ["action"],
    },
}
SKILL_SCHEMA: dict[str, Any] = {
    "name": "hev_skill",
    "description": "List, add or remove an environment's skills. list_global gives the installed ones.",
    "parameters": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": SKILL_ACTIONS},
            "skill": {"type": "string"},
            "environments": {"type": "array", "items": {"type": "string"}},
            "policy": {"type": "string", "enum": ["auto", "off"], "description": "off records it unshown"},
        },
        "required": ["action"],
    },
}


def register(ctx: Any) -> None:
    ctx.register_tool("hev_env", "hev", ENV_SCHEMA, _handler(ENV_SCHEMA, _env))
    ctx.register_tool("hev_skill", "hev", SKILL_SCHEMA, _handler(SKILL_SCHEMA, _skill))


def _handler(
    schema: dict[str, Any], act: "Callable[[Commands, dict[str, Any]], Outcome]"
) -> Callable[..., str]:
    def handle(args: dict[str, Any], session_id: str = "", **_: Any) -> str:
        from .cli import open_commands

        try:
            _check_names(args, schema["parameters"]["properties"])
            if not session_id:
                raise LoopguardError(
                    "HEV_NO_CONVERSATION", "Hermes named no conversation. Call this tool directly."
                )
            commands = open_commands(session_id)
            standing = commands.choices.standing(session_id)
            bounds = standing.environment if standing.by == "user" else None
            result = act(replace(commands, by="agent", bounds=bounds), args).data
        except LoopguardError as error:
            result = error.as_result()
        return json.dumps(result, ensure_ascii=False, separators=(",", ":"))

    return handle


def _env(commands: "Commands", args: dict[str, Any]) -> "Outcome":
    match args["action"]:
        case "create":
            return commands.create(_text(args, "name"))
        case "rename":
            return commands.rename(_text(args, "name"), _text(args, "new_name"))
        case "delete":
            return commands.delete(_text(args, "name"))
        case "use":
            return commands.use(_text(args, "name"))
        case "quit":
            return commands.quit()
        case "list":
            return commands.list_environments()
    return commands.status()


def _skill(commands: "Commands", args: dict[str, Any]) -> "Outcome":
    from .parser import parse_policy

    names = args.get("environments") or []
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise LoopguardError("HEV_BAD_ARGS", "environments must be a list of names.")
    match args["action"], names:
        case "list_global", _:
            return commands.list_installed()
        case "list", [] | [_]:
            return commands.list_skills(names[0] if names else None)
        case "add", [_, *_]:
            return commands.add(_text(args, "skill"), names, parse_policy(args.get("policy") or "auto"))
        case "remove", [_, *_]:
            return commands.remove(_text(args, "skill"), names)
    raise LoopguardError(
        "HEV_BAD_ARGS", "environments needs a name for add and remove, and at most one for list."
    )


def _check_names(args: dict[str, Any], properties: dict[str, Any]) -> None:
    if unknown := sorted(args.keys() - properties.keys()):
        raise LoopguardError(
            "HEV_BAD_ARGS", f"{unknown[0]} is not an argument. Use: {', '.join(properties)}."
        )
    if args.get("action") not in properties["action"]["enum"]:
        raise LoopguardError(
            "HEV_BAD_ARGS", f"action must be one of: {', '.join(properties['action']['enum'])}."
        )


def _text(args: dict[str, Any], key: str) -> str:
    value = args.get(key)
    if not isinstance(value, str) or not value:
        raise LoopguardError("HEV_BAD_ARGS", f"{args['action']} needs {key}, as text.")
    return value
