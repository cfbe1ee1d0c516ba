import os
import shutil
import subprocess
import sys

from harness import HermesRunner, call
from harness.backends import Local
from harness.projects import write_shop

HERMES = "hermes-agent==0.19.0"
SKILLS = {
    "dsh-lsp": {"lsp-code-navigation": "software-development"},
    "dsh-sandbox": {"sandboxed-execution": "devops"},
    "dsh-loopguard": {
        "agent-loop-guard": "autonomous-ai-agents",
        "fresh-agent-orchestration": "autonomous-ai-agents",
        "harness-architecture-patterns": "hermes-agent",
        "loops-and-graphs": "autonomous-ai-agents",
    },
}
PLUGINS = list(SKILLS)
# What `hermes plugins install URL#…` can name: the folder for any number of profiles, and the released one.
FOLDERS = ("packages/{plugin}/src/{module}", "packages/{plugin}")


def folder_of(plugin, folder=FOLDERS[0]):
    return folder.format(plugin=plugin, module=plugin.replace("-", "_"))


def url_of(clone, plugin, folder=FOLDERS[0]):
    return f"{clone.as_uri()}#{folder_of(plugin, folder)}"


def run(*command, env=None, check=True, **options):
    # Hatch's variables would make a Hatch or a uv that we start act on the tests' own environment.
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("HATCH_ENV", "VIRTUAL_ENV", "COVERAGE_"))
    }
    done = subprocess.run(command, env=inherited | (env or {}), capture_output=True, text=True, **options)
    assert (done.returncode == 0) == check, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout if check else done.stdout + done.stderr


def hatch_home(checkout):
    """Keeps Hatch's build environments out of the developer's own folder for them."""
    return {"HATCH_DATA_DIR": str(checkout / ".cache/hatch-data")}


def uv(*arguments, **options):
    return run(sys.executable, "-m", "uv", *arguments, **options)


def runner_for(scripts, **options):
    """A runner that sees no other Hermes' programs, and has no plugin enabled yet."""
    runner = HermesRunner(Local(scripts), plugins=[], **options)
    first, *others = runner.env["PATH"].split(":")
    clean = [
        folder
        for folder in others
        if not shutil.which("hermes", path=folder) and not shutil.which("ty", path=folder)
    ]
    runner.env["PATH"] = ":".join([first, *clean])
    runner.env = {name: value for name, value in runner.env.items() if not name.startswith("COVERAGE_")}
    return runner


def working_plugins(runner):
    """Asks a real Hermes for the main job and the skills of each. Returns the two sets that answered."""
    write_shop(runner, "cart")
    script = [call("terminal", command="true")] * 3
    script.append(
        lambda request: sum(
            [call("skill_view", name=f"{plugin}:{skill}") for plugin in SKILLS for skill in SKILLS[plugin]]
            + [call("lsp", action="references", file="pricing.py", symbol="price")]
            * ("lsp" in request.offered)
            + [call("sandbox", action="run", cmd="wc -l cart.py")] * ("sandbox" in request.offered),
            start=call("terminal", command="pwd"),
        )
    )
    done = runner.chat("Try everything.", script)
    proofs = {"dsh-lsp": '"f":"cart.py"', "dsh-sandbox": "5 cart.py", "dsh-loopguard": "loop_guard"}
    texts = "".join(result.text for result in done.results if result.tool != "skill_view")
    skills = {view.args["name"] for view in done.results_of("skill_view") if view.json.get("success")}
    return {plugin for plugin, proof in proofs.items() if proof in texts}, skills


def with_skills(*plugins):
    return set(plugins), {f"{plugin}:{skill}" for plugin in plugins for skill in SKILLS[plugin]}
