"""Use a release as its users did, and keep what it stored as the fixtures of test_promises.py.

    PYTHONPATH=RELEASE/tests-e2e:tests-e2e/release python record.py RELEASE OUTPUT

RELEASE is a checkout of the release, and this Python has its plugins and its Hermes. The fixtures of a
release are recorded once and never edited.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from snapshot import capture

from harness import HermesRunner

LOOPS = r"""
mkdir "$HERMES_HOME/loops" && cd "$HERMES_HOME/loops"
printf 'goal: Write the café notes.\nchecks: ["test -s notes.md"]\nmax_attempts: 4\n' > notes.yaml
printf 'goal: Tidy up.\nmax_attempts: 1\n' > tidy.yaml
cd - && loop() { dsh-loopguard loop "$@" || true; }
loop pass tidy; loop reset tidy; loop nochange tidy; loop reset tidy; loop fail tidy 'Still untidy.'
loop tick notes; loop pass notes; loop fail notes 'No café section.' 'Too short.'; loop tick notes
"""
GRAPH = r"""
cat > survey.yaml <<'END'
workflow: survey
nodes:
  facts:
    task: List the café's facts.
    output_contract: At least one claim.
    output_schema: {type: object, required: [claims], properties: {claims: {type: array, minItems: 1}}}
    checks: ["test -s {output}"]
  merge: {kind: reduce, depends_on: [facts], command: "cat {inputs}", output: all/claims.txt}
  verify: {kind: verifier, depends_on: [merge], task: Check them., checks: ["grep -q HOLDS {output}"]}
END
out="$HERMES_HOME/state/graphs/survey"
dsh-loopguard graph advance survey.yaml
echo '{"claims": ["open"]}' > "$out/facts.json"
dsh-loopguard graph advance survey.yaml
echo Unsure. > "$out/verify.md"
! dsh-loopguard graph advance survey.yaml
"""
SKILL_ENVIRONMENTS = r"""
for name in deploy review; do
  skill="$HERMES_HOME/skills/ops/$name" && mkdir -p "$skill"
  printf -- "---\nname: $name\ndescription: How to $name\n---\nSteps.\n" > "$skill/SKILL.md"
done
dsh-loopguard hev env create 'Café work'
dsh-loopguard hev env create empty
dsh-loopguard hev skill add deploy 'Café work'
dsh-loopguard hev skill add review 'Café work' --policy off
DSH_SKILL_ENV='Café work' hermes chat -Q -q Hello.
"""
PREVIEW = r"""
mkdir -p app/build && cd app
echo old > edited.txt; echo gone > deleted.txt; echo stale > build/stale.txt; echo same > kept.txt
dsh-sandbox run --mode preview -- 'echo new > edited.txt; rm -r deleted.txt build; mkdir build
  echo fresh > build/café.sh; chmod 755 build/café.sh; ln -s kept.txt link'
"""
FORMATS = {
    "loops": (
        LOOPS,
        ["home/.hermes/loops/*", "home/.hermes/state/loops/*", "home/.hermes/state/keep-rate.jsonl"],
    ),
    "graph": (GRAPH, ["workspace/*.yaml", "home/.hermes/state/graphs/**/*"]),
    "skill-environments": (
        SKILL_ENVIRONMENTS,
        ["home/.hermes/skills/ops/*/*", "home/.hermes/state/skill-envs/**/*"],
    ),
    "preview": (PREVIEW, ["workspace/**/*", "home/.hermes/dsh-sandbox/**/*"]),
}
INSTALL = r"""
python -m uv venv -q --seed --python "$(command -v python)" venv
python -m uv pip install -q --python venv hermes-agent==0.19.0
mkdir bin && ln -s "$PWD/venv/bin/hermes" bin/hermes
python "$0/tools/install" --hermes bin/hermes dsh-lsp
"""
INSTALLED = ["bin/dsh-*", "home/.hermes/state/dsh-tools-*", "home/.hermes/skills/*/lsp-code-navigation/**/*"]


def main(release, output):
    def keep(name, runner, patterns):
        text = json.dumps(capture(runner.root, patterns), indent=1, ensure_ascii=False)
        (output / f"{name}.json").write_text(text + "\n", encoding="utf-8")

    output.mkdir(exist_ok=True)
    for name, (script, patterns) in FORMATS.items():
        with HermesRunner() as runner:
            done = runner.command("bash", "-ec", script)
            assert done.exit_code == 0, done
            keep(name, runner, patterns)
    with HermesRunner(plugins=[]) as runner:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | {"HERMES_HOME": str(runner.hermes_home), "PATH": path}
        subprocess.run(["bash", "-ec", INSTALL, release], cwd=runner.root, env=env, check=True)
        keep("installer", runner, INSTALLED)
    case = ["tests-e2e/level1_single_tool/test_cases_dsh_tools.py", "-k", "sandbox", f"--report={output}"]
    subprocess.run([sys.executable, "-m", "pytest", *case], cwd=release, check=True)
    (output / "report.md").unlink()


if __name__ == "__main__":
    main(*(Path(each).absolute() for each in sys.argv[1:]))
