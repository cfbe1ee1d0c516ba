"""The agent's `hev_env` and `hev_skill`, with the setting skill_envs.agent_tools."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar, get_args

from .._common.errors import to_json
from .._common.validation import Expect, Texts, as_word, check_fields
from ..errors import LoopguardError
from ..host.deferral import how_to_call, introduce
from .commands import Commands, Outcome
from .environments import Policy
from .slash import open_commands

T = TypeVar("T")
_EnvAction = Literal["status", "list", "use", "quit", "create", "rename", "delete"]
_SkillAction = Literal["list", "list_global", "add", "remove"]
ENV_SCHEMA: dict[str, Any] = {
    "name": "hev_env",
    "description": "Manage skill environments (skill allowlists). use and quit switch this conversation.",
    "parameters": {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": list(get_args(_EnvAction))},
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
            "action": {"type": "string", "enum": list(get_args(_SkillAction))},
            "skill": {"type": "string"},
            "environments": {"type": "array", "items": {"type": "string"}},
            "policy": {"type": "string", "enum": ["auto", "off"], "description": "off records it unshown"},
        },
        "required": ["action"],
    },
}


@dataclass(frozen=True, slots=True)
class _EnvCall:
    action: _EnvAction
    name: str = ""
    new_name: str = ""


@dataclass(frozen=True, slots=True)
class _SkillCall:
    action: _SkillAction
    skill: str = ""
    environments: Texts = ()
    policy: Annotated[Policy, Expect("auto or off", before=lambda word: as_word(word) or "auto")] = "auto"


def register(ctx: Any) -> None:
    ctx.register_tool("hev_env", "hev", ENV_SCHEMA, _handler(_EnvCall, _env))
    ctx.register_tool("hev_skill", "hev", SKILL_SCHEMA, _handler(_SkillCall, _skill))
    introduce(ctx, "dsh-loopguard", _introduction)


def _introduction() -> str:
    return (
        "hev_env manages skill environments (named lists of the skills that you are offered) and switches "
        f"between them. hev_skill edits their skills. Example: {how_to_call('hev_env', {'action': 'list'})}"
    )


def _handler(kind: type[T], act: Callable[[Commands, T], Outcome]) -> Callable[..., str]:
    def handle(args: Mapping[str, Any], session_id: str = "", **_: Any) -> str:
        try:
            values, problems = check_fields(kind, args, noun="argument")
            if problems:
                raise LoopguardError("HEV_BAD_ARGS", " ".join(problem.message for problem in problems))
            if not session_id:
                raise LoopguardError(
                    "HEV_NO_CONVERSATION",
                    "Hermes named no conversation. Call this tool yourself, not from a script.",
                )
            commands = open_commands(session_id)
            selection = commands.choices.selection(session_id)
            bounds = selection.environment if selection.by == "user" else None
            return to_json(act(replace(commands, by="agent", bounds=bounds), kind(**values)).data)
        except LoopguardError as error:
            return to_json(error.as_result())

    return handle


def _env(commands: Commands, call: _EnvCall) -> Outcome:
    match call.action:
        case "status":
            return commands.status()
        case "list":
            return commands.list_environments()
        case "quit":
            return commands.quit()
        case "create" if call.name:
            return commands.create(call.name)
        case "delete" if call.name:
            return commands.delete(call.name)
        case "use" if call.name:
            return commands.use(call.name)
        case "rename" if call.name and call.new_name:
            return commands.rename(call.name, call.new_name)
    raise LoopguardError(
        "HEV_BAD_ARGS", f"{call.action} needs {'new_name' if call.name else 'name'}, as text."
    )


def _skill(commands: Commands, call: _SkillCall) -> Outcome:
    match call.action, call.environments:
        case "list_global", _:
            return commands.list_installed()
        case "list", [] | [_]:
            return commands.list_skills(next(iter(call.environments), None))
        case "add", [_, *_] if call.skill:
            return commands.add(call.skill, call.environments, call.policy)
        case "remove", [_, *_] if call.skill:
            return commands.remove(call.skill, call.environments)
    raise LoopguardError(
        "HEV_BAD_ARGS", "add and remove need skill and environments. list takes at most one of environments."
    )
