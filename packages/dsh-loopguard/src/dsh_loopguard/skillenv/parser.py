"""Turn the words after `hev` into a command."""

import shlex
from collections.abc import Sequence

from ..errors import LoopguardError
from .commands import Commands, Outcome
from .environments import Policy, did_you_mean

FORMS = {
    "env create": "NAME",
    "env rename": "ID-OR-NAME NEW",
    "env delete": "ID-OR-NAME",
    "env list": "",
    "env use": "ID-OR-NAME",
    "env quit": "",
    "env status": "",
    "skill add": "SKILL|CATEGORY|WILDCARD ENV [ENV...] [--policy auto|off]",
    "skill remove": "SKILL ENV [ENV...]",
    "skill list": "[ID-OR-NAME] | --global",
}
USAGE = "\n".join(f"/hev {command} {form}".rstrip() for command, form in FORMS.items())
MAX_LENGTH = 10_000

# Phones and chat programs curl quotes and join two dashes as people type.
_AS_TYPED = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\u00a0": " "})


def split(line: str) -> list[str]:
    if len(line) > MAX_LENGTH:
        raise LoopguardError("HEV_BAD_ARGS", f"The command is over {MAX_LENGTH:,} characters. Shorten it.")
    try:
        words = shlex.split(line.translate(_AS_TYPED))
    except ValueError as failure:
        raise LoopguardError(
            "HEV_BAD_ARGS", f"{failure}. Put a name with spaces or ' in double quotes."
        ) from None
    return ["--" + word[1:] if word[:1] in ("—", "–") else word for word in words]


def execute(commands: Commands, words: Sequence[str]) -> Outcome:
    if not words or words[0].lower() == "help" or {"--help", "-h"} & set(words):
        return Outcome(USAGE, {"usage": USAGE})
    command = " ".join(words[:2]).lower()
    if command not in FORMS:
        fix = did_you_mean(command, FORMS) if len(words) > 1 else ""
        raise LoopguardError(
            "HEV_BAD_ARGS", f"{command!r:.60} is not a command. {fix or 'They are:'}\n{USAGE}"
        )
    policy, rest = _take_policy(words[2:]) if command == "skill add" else ("auto", list(words[2:]))
    if command in ("skill add", "skill remove"):  # The first `hev` put this flag before each environment.
        rest[1:] = [word.removeprefix("--env=") for word in rest[1:] if word != "--env"]
    match command, rest:
        case "skill list", ["--global"]:
            return commands.list_installed()
        case _ if any(word.startswith("-") for word in rest):
            pass
        case "env create", [name]:
            return commands.create(name)
        case "env rename", [reference, name]:
            return commands.rename(reference, name)
        case "env delete", [reference]:
            return commands.delete(reference)
        case "env list", []:
            return commands.list_environments()
        case "env use", [reference]:
            return commands.use(reference)
        case "env quit", []:
            return commands.quit()
        case "env status", []:
            return commands.status()
        case "skill add", [skill, *references] if references:
            return commands.add(skill, references, policy)
        case "skill remove", [skill, *references] if references:
            return commands.remove(skill, references)
        case "skill list", [] | [_]:
            return commands.list_skills(rest[0] if rest else None)
    form = f"/hev {command} {FORMS[command]}".rstrip()
    raise LoopguardError("HEV_BAD_ARGS", f"Those arguments don't fit; quote a name with spaces. Use: {form}")


def parse_policy(word: object) -> Policy:
    match str(word).lower():
        case "auto":
            return "auto"
        case "off":
            return "off"
    raise LoopguardError("HEV_BAD_ARGS", f"The policy must be auto or off, not {word!r:.60}.")


def _take_policy(words: Sequence[str]) -> tuple[Policy, list[str]]:
    rest = [
        part for word in words for part in (word.split("=", 1) if word.startswith("--policy=") else [word])
    ]
    if "--policy" not in rest:
        return "auto", rest
    at = rest.index("--policy")
    return parse_policy("".join(rest[at + 1 : at + 2])), rest[:at] + rest[at + 2 :]
