"""Start-up is the time of Hermes' own `discover_plugins()` in a new process that has imported only Hermes'
plugin loader and read its config, with the three plugins enabled less with none: the medians of 21
alternating runs. That is an upper bound, since modules that Hermes imports later anyway count against the
plugins. The schema figure is how much longer the first request of a real `hermes chat -q` becomes.
"""

import statistics

from figures import Figure, Setup

from harness import HermesRunner
from harness.runner import PLUGINS

TITLE = "All three together"
RUNS = 21
LOAD = """
import time
from hermes_cli import config, plugins
config.load_config()
start = time.perf_counter()
plugins.discover_plugins()
took = time.perf_counter() - start
loaded = [each for each in plugins.get_plugin_manager().list_plugins() if each["enabled"]]
print(took * 1000, sum(each["name"].startswith("dsh-") for each in loaded))
"""


def measure(setup: Setup) -> list[Figure]:
    times: dict[tuple[str, ...], list[float]] = {(): [], PLUGINS: []}
    sizes = {}
    with HermesRunner() as hermes:
        for enabled in times:
            hermes.configure(plugins={"enabled": list(enabled)})
            sizes[enabled] = len(hermes.chat("Hello.").requests[0].raw)
        for enabled in list(times) * RUNS:
            hermes.configure(plugins={"enabled": list(enabled)})
            took, loaded = hermes.command("python", "-c", LOAD).output.split()
            if int(loaded) != len(enabled):
                raise RuntimeError(f"Hermes loaded {loaded} of {enabled}.")
            times[enabled].append(float(took))
    added = statistics.median(times[PLUGINS]) - statistics.median(times[()])
    schema = sizes[PLUGINS] - sizes[()]
    return [
        Figure("Added to Hermes' start", "ms", added, target="under 30 ms", met=added < 30),
        Figure("Added to each request", "bytes", schema, target="under 3,500 bytes", met=schema < 3500),
    ]
