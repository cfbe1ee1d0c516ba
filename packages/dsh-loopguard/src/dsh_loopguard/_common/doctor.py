"""The one layout of the three `doctor` commands."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

from .console import FAILED, print_json, printable
from .validation import Problem


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    ok: bool
    detail: str
    fix: str = ""


def settings_check(problems: Iterable[Problem]) -> Check:
    if found := " ".join(problem.message for problem in problems):
        return Check("settings", False, found, "Correct that, then run doctor again.")
    return Check("settings", True, "valid")


def report(checks: Iterable[Check], *, as_json: bool) -> int:
    """Print each check as it finishes, and return the exit code."""
    done = []
    for check in checks:
        done.append(check)
        if not as_json:
            fix = f"\n      fix: {check.fix}" if check.fix else ""
            print(
                printable(f"{'ok  ' if check.ok else 'FAIL'}  {check.name}: {check.detail}{fix}"), flush=True
            )
    ok = all(check.ok for check in done)
    if as_json:
        listed = [{key: value for key, value in asdict(check).items() if value != ""} for check in done]
        print_json({"ok": ok, "checks": listed})
    return 0 if ok else FAILED
