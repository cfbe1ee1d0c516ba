"""Start-up is the time of Hermes' own `discover_plugins()` in a new process, with the three plugins enabled
less with none: the median difference of 31 pairs of runs. It includes Hermes' scan of entry points, which it
repeats for each plugin. Registering a slash command or a skill makes Hermes import two modules of its own.
A chat imports them with no plugin too, which is checked, so they are loaded before the clock starts; the
second figure counts them, as a command that needs neither would. The schema figures are how much longer the
first request of a real `hermes chat -q` becomes.
"""

import statistics

from figures import Figure, Setup

from harness import HermesRunner
from harness.runner import PLUGINS

TITLE = "All three together"
RUNS = 31
LOADED_BY_ANY_CHAT = ("hermes_cli.commands", "agent.skill_utils")
LOAD = """
import importlib, sys, time
from hermes_cli import config, plugins
config.load_config()
list(map(importlib.import_module, sys.argv[1:]))
start = time.perf_counter()
plugins.discover_plugins()
took = time.perf_counter() - start
loaded = [each for each in plugins.get_plugin_manager().list_plugins() if each["enabled"]]
print(took * 1000, sum(each["name"].startswith("dsh-") for each in loaded))
"""


def added_milliseconds(hermes: HermesRunner, *preloaded: str) -> float:
    times: dict[tuple[str, ...], list[float]] = {(): [], PLUGINS: []}
    for enabled in list(times) * RUNS:
        hermes.configure(plugins={"enabled": list(enabled)})
        took, loaded = hermes.command("python", "-c", LOAD, *preloaded).output.split()
        if int(loaded) != len(enabled):
            raise RuntimeError(f"Hermes loaded {loaded} of {enabled}.")
        times[enabled].append(float(took))
    return statistics.median(ours - bare for bare, ours in zip(*times.values(), strict=True))


def measure(setup: Setup) -> list[Figure]:
    with HermesRunner() as hermes:
        hermes.configure(remote_hosts={"hosts": {"box": "me@localhost"}})
        with_a_host = hermes.chat("Hello.")
    with HermesRunner() as hermes:
        ours = hermes.chat("Hello.")
        hermes.configure(plugins={"enabled": []})
        hermes.env["PYTHONPROFILEIMPORTTIME"] = "1"
        bare = hermes.chat("Hello.")
        del hermes.env["PYTHONPROFILEIMPORTTIME"]
        if not set(LOADED_BY_ANY_CHAT) <= set(bare.stderr.split()):
            raise RuntimeError(f"This Hermes does not import {LOADED_BY_ANY_CHAT} by itself.")
        chat, other = added_milliseconds(hermes, *LOADED_BY_ANY_CHAT), added_milliseconds(hermes)
    schema, remote = (len(run.requests[0].raw) - len(bare.requests[0].raw) for run in (ours, with_a_host))
    return [
        Figure("Added to the start of a chat", "ms", chat, target="under 30 ms", met=chat < 30),
        Figure("Added where Hermes has not loaded its slash commands", "ms", other),
        Figure("Added to each request", "bytes", schema, target="under 4,000 bytes", met=schema < 4000),
        Figure(
            "The same, with a remote host", "bytes", remote, target="under 4,000 bytes", met=remote < 4000
        ),
    ]
