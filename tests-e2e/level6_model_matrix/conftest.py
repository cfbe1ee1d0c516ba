import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest


@dataclass
class SuiteRun:
    exit_code: int
    output: str
    report: dict
    markdown: str


@pytest.fixture
def run_suite(pytestconfig, tmp_path):
    """Runs the suite as a user would, with these arguments and settings."""

    def run(*arguments, **settings):
        folder = tmp_path / "report"
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "COVERAGE_"))
        }
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", f"--report={folder}", *arguments]
        done = subprocess.run(
            command, cwd=pytestconfig.rootpath, env=env | settings, capture_output=True, text=True
        )
        output = done.stdout + done.stderr
        assert folder.exists(), output
        report = json.loads((folder / "report.json").read_text())
        return SuiteRun(done.returncode, output, report, (folder / "report.md").read_text())

    return run
