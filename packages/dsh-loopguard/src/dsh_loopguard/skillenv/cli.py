"""`/hev` in a conversation, and `dsh-loopguard hev` in a shell."""

import argparse
import json
import sys
from typing import Any

from .. import host
from ..errors import LoopguardError
from ..host import conversation
from . import parser as words
from . import read_settings
from .commands import Commands
from .environments import find_environment
from .middleware import installed_skills, open_choices


def open_commands(session_id: str | None) -> Commands:
    return Commands(open_choices(), installed_skills, host.skill_catalog, session_id)


def slash(raw_args: str) -> str:
    # The gateway would send a command whose handler raised to the model, as a prompt.
    try:
        here = conversation.current()
        with host.profile(here.profile_home if here else None):
            return words.execute(open_commands(here.id if here else None), words.split(raw_args)).text
    except LoopguardError as error:
        return str(error)
    except Exception as failure:  # noqa: BLE001
        return f"/hev failed ({type(failure).__name__}: {failure}). Run `dsh-loopguard doctor`."


def add_commands(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "hev",
        help="manage skill environments",
        description=words.USAGE.replace("/hev", "hev")
        + "\n\nuse, quit and status work only in a conversation.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="env|skill ...")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    as_json = args.json or "--json" in args.words
    try:
        outcome = words.execute(open_commands(None), [word for word in args.words if word != "--json"])
    except LoopguardError as error:
        if as_json:
            print(json.dumps(error.as_result(), ensure_ascii=False))
        else:
            print(error, file=sys.stderr)
        return 2 if error.code == "HEV_BAD_ARGS" else 1
    print(json.dumps(outcome.data, ensure_ascii=False) if as_json else outcome.text)
    return 0


def doctor_checks() -> list[dict[str, object]]:
    choices = open_choices()
    problems = [problem.message for problem in read_settings()[1]]
    problems += map(str, choices.store.survey()[1])
    detail = ""
    try:
        environments = choices.store.environments()
        detail = f"{len(environments)} defined"
        if choices.starting_name:
            detail += (
                f"; new conversations start in {find_environment(environments, choices.starting_name).name}"
            )
    except LoopguardError as error:
        problems.append(str(error))
    if problems:
        return [{"name": "skill environments", "ok": False, "detail": "unusable", "fix": " ".join(problems)}]
    return [{"name": "skill environments", "ok": True, "detail": detail}]
