"""Runs each test marked `case` over the chosen models, scores it, and writes the report."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Generator, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from . import installed, scoring, settings
from .backends import Local
from .runner import PLUGINS, HermesRunner
from .verifier import Verifier

SETTINGS = pytest.StashKey[settings.Settings]()


@dataclass(frozen=True, slots=True)
class Subject:
    model: str = "scripted"
    plugins: bool = True


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("hermes")
    group.addoption("--computer-use", action="store_true", help="also run level 5, which drives a desktop")
    group.addoption("--repeat", type=int, default=1, metavar="N", help="run each case N times")
    group.addoption("--report", type=Path, metavar="DIR", help="where to write the report (default: reports)")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "case(*tools, endless=False): scored, and fit for any model and backend"
    )
    config.addinivalue_line("markers", "slow_if_scripted: a case that tells little new without a live model")
    config.addinivalue_line("markers", "computer_use: runs only with --computer-use")
    config.addinivalue_line("markers", "own_machine: a case that needs the local backend")
    config.addinivalue_line("markers", "hermes(versions): tests what only these versions of Hermes have")
    if config.option.repeat < 1:
        raise pytest.UsageError("--repeat must be 1 or more.")
    if (misplaced := Path(__file__).parents[1] / ".env").is_file():
        raise pytest.UsageError(f"{misplaced} would not be read. Move it to {config.rootpath}.")
    try:
        config.stash[SETTINGS] = settings.load(os.environ, config.rootpath / ".env")
    except settings.SettingsError as wrong:
        raise pytest.UsageError(str(wrong)) from None
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(config.option.report or config.rootpath / "reports"))
        for warning in config.stash[SETTINGS].warnings:
            print(f"warning: {warning}", file=sys.stderr)


def pytest_report_header(config: pytest.Config) -> str:
    chosen = config.stash[SETTINGS]
    scope = "" if chosen.is_default else "; only the cases run"
    return f"hermes: {type(chosen.backend).__name__.lower()} backend, {', '.join(chosen.models)}{scope}"


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if not metafunc.definition.get_closest_marker("case"):
        return
    chosen = metafunc.config.stash[SETTINGS]
    # Without the plugins a case is measured, not required: some can't pass.
    baseline = pytest.mark.xfail(reason="without the plugins", strict=False)
    is_slow = chosen.is_default and metafunc.definition.get_closest_marker("slow_if_scripted")
    marks = [pytest.mark.timeout(0), *([pytest.mark.slow] if is_slow else [])]
    subjects = [
        pytest.param(
            Subject(model, plugins),
            id=model + ("" if plugins else "-bare") + (f"-{repeat}" if repeat > 1 else ""),
            marks=[*marks, *([] if plugins else [baseline])],
        )
        for model in chosen.models
        for plugins in ((True, False) if chosen.is_matrix else (True,))
        for repeat in range(1, metafunc.config.option.repeat + 1)
    ]
    metafunc.parametrize("subject", subjects)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def applies(item: pytest.Item) -> bool:
        if item.get_closest_marker("computer_use") and not config.option.computer_use:
            return False
        if item.get_closest_marker("own_machine") and config.stash[SETTINGS].backend != Local():
            return False
        if not all(installed.matches(*mark.args) for mark in item.iter_markers("hermes")):
            return False
        return config.stash[SETTINGS].is_default or item.get_closest_marker("case") is not None

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture
def subject() -> Subject:
    return Subject()


@pytest.fixture(autouse=True)
def _own_environment() -> Iterator[None]:
    """Hermes, where a test imports it, copies its settings into this process's variables."""
    with patch.dict(os.environ):
        yield


@pytest.fixture
def hermes_runner(request: pytest.FixtureRequest, subject: Subject) -> Iterator[HermesRunner]:
    chosen = request.config.stash[SETTINGS]
    with HermesRunner(
        chosen.backend,
        chosen.models[subject.model],
        parent=chosen.write_root,
        bin_folder=chosen.bin_folder,
        plugins=PLUGINS if subject.plugins else (),
        timeout=chosen.timeout,
    ) as runner:
        if chosen.is_default:
            # Hermes loads its trusted certificates some 30 times at each start, and has no use for them here.
            runner.env["SSL_CERT_FILE"] = str(runner.write(runner.root / "ca.pem", _one_certificate()))
        if request.node.get_closest_marker("case"):
            runner.checks_ending = False  # That is one of the metrics; the others must still be taken.
            runner.env["HERMES_WRITE_SAFE_ROOT"] = str(runner.root)
        yield runner


@cache
def _one_certificate() -> str:
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout /dev/null -subj /CN=unused"
    return subprocess.run(make.split(), capture_output=True, text=True, check=True).stdout


@pytest.fixture
def verifier(hermes_runner: HermesRunner) -> Verifier:
    return Verifier(hermes_runner)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if not pyfuncitem.get_closest_marker("case"):
        return (yield)
    try:
        outcome = yield
    except Exception as failure:
        _score(pyfuncitem, f"{type(failure).__name__}: {failure}"[:500])
        raise
    missed = _score(pyfuncitem, "").missed
    assert not missed, f"The side effect is there, but the run missed: {', '.join(missed)}"
    return outcome


def _score(item: pytest.Function, failure: str) -> scoring.Score:
    case, runner, subject = (
        item.get_closest_marker("case"),
        item.funcargs["hermes_runner"],
        item.funcargs["subject"],
    )
    assert case
    assert isinstance(runner, HermesRunner)
    assert isinstance(subject, Subject)
    level = re.match(r"level(\d)", item.path.parent.name)
    score = scoring.Score(
        subject.model,
        subject.plugins,
        int(level[1]) if level else 0,
        item.originalname.removeprefix("test_"),
        side_effect=not failure,
        loop_expected=case.kwargs.get("endless", False),
        failure=failure,
        **scoring.judge(runner.runs, case.args),
    )
    item.user_properties.append(("score", asdict(score)))
    for run in runner.runs:
        print(f"Hermes ended with {run.exit_code} and said:\n{run.output}{run.stderr}")
    return score


class Reporter:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scores: list[scoring.Score] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self.scores += [scoring.Score(**v) for name, v in report.user_properties if name == "score"]  # type: ignore[arg-type]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.scores:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "report.json").write_text(json.dumps(scoring.report(self.scores), indent=2) + "\n")
            (self.folder / "report.md").write_text(scoring.markdown(self.scores), encoding="utf-8")
            terminalreporter.write_line(f"Tool-calling report: {self.folder / 'report.md'}")
