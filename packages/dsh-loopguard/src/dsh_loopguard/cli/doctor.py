"""`dsh-loopguard doctor`: try each part, and say how to mend what is missing."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

from .. import _SKILLS, _skill_path, host
from ..errors import LoopguardError
from ..settings import PLUGIN, read_settings

Check = Mapping[str, object]
"""`name`, `ok` and `detail`, and a `fix` when it is not ok."""


def add_command(subparsers: Any, features: Sequence[Callable[[], Iterable[Check]]]) -> None:
    parser = subparsers.add_parser("doctor", help="test the installation, and print the cure for each fault")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=lambda args: _doctor(args, features))


def _doctor(args: argparse.Namespace, features: Sequence[Callable[[], Iterable[Check]]]) -> int:
    checks = [_libraries(), _skills()]
    try:
        checks += [_hermes(), _settings()]
        for feature in features:
            checks += feature()
    except LoopguardError as error:
        checks.append(_failed("settings", str(error), "Mend that, then run doctor again."))
    ok = all(check["ok"] for check in checks)
    if args.json:
        print(json.dumps({"ok": ok, "checks": checks}, ensure_ascii=False))
    else:
        for check in checks:
            print(f"{'ok  ' if check['ok'] else 'FAIL'}  {check['name']}: {check['detail']}")
            if "fix" in check:
                print(f"      fix: {check['fix']}")
    return 0 if ok else 1


def _hermes() -> Check:
    version = host.hermes_version()
    if version is None:
        return _failed(
            "hermes",
            f"Hermes is not installed for {sys.executable}",
            "Run tools/install in a checkout of dsh-tools: it finds Hermes' environment.",
        )
    plugins = host.load_config().get("plugins")
    lists = plugins if isinstance(plugins, Mapping) else {}
    if PLUGIN not in (lists.get("enabled") or ()) or PLUGIN in (lists.get("disabled") or ()):
        return _failed(
            "hermes", f"{PLUGIN} is not enabled in Hermes {version}", f"hermes plugins enable {PLUGIN}"
        )
    return _passed("hermes", f"enabled in Hermes {version}")


def _settings() -> Check:
    if problems := read_settings(host.load_config(), os.environ).problems:
        fix = (
            f"Correct the variable, or {host.hermes_home() / 'config.yaml'}. Until then the default is used."
        )
        return _failed("settings", " ".join(problems), fix)
    return _passed("settings", "valid")


def _libraries() -> Check:
    missing = []
    for name in ("ruamel.yaml", "jsonschema"):
        try:
            import_module(name)
        except ImportError:
            missing.append(name)
    if missing:
        fix = shlex.join([sys.executable, "-m", "pip", "install", *missing])
        return _failed("libraries", f"loops and graphs need {' and '.join(missing)}", fix)
    return _passed("libraries", "ruamel.yaml and jsonschema load")


def _skills() -> Check:
    if missing := [name for name in _SKILLS if not _skill_path(name).is_file()]:
        fix = "In a checkout of dsh-tools, run: tools/install dsh-loopguard"
        return _failed("skills", f"not in this installation: {', '.join(missing)}", fix)
    return _passed("skills", ", ".join(_SKILLS))


def _passed(name: str, detail: str) -> Check:
    return {"name": name, "ok": True, "detail": detail}


def _failed(name: str, detail: str, fix: str) -> Check:
    return {"name": name, "ok": False, "detail": detail, "fix": fix}
