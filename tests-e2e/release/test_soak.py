"""One gateway, 20 conversations and thousands of mixed calls, with helper processes killed at random."""

import random
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

import psutil
import pytest

from harness import HermesRunner, call, say
from harness.projects import write_shop
from harness.surfaces import gateway

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

CONVERSATIONS, ROUNDS, BATCH = 20, 10, 5
PROJECTS = 4
WARM_ROUNDS = 4
MEMORY_NOISE = 0.03


class Sample(NamedTuple):
    processes: int
    descriptors: int
    pooled: int
    threads: int
    memory: int

    @classmethod
    def of(cls, hermes):
        pooled = sum("/state.db" in file.path for file in hermes.open_files())
        processes = len(hermes.children(recursive=True))
        return cls(
            processes, hermes.num_fds() - pooled, pooled, hermes.num_threads(), hermes.memory_info().rss
        )


class Soak:
    """What one run saw: every tool result, the kills, and a sample of Hermes after each round."""

    def __init__(self, runner, steps, choose_call, victim, greet=None, settle=None):
        self.results, self.samples, self.kills = [], [], 0
        runner.timeout = 600
        # Coverage keeps data of its own in the process that is being weighed.
        runner.env = {k: v for k, v in runner.env.items() if not k.startswith("COVERAGE_")}
        projects = [runner.workspace / f"shop{number}" for number in range(PROJECTS)]
        for project in projects:
            write_shop(runner, "cart", project)
        rng = random.Random(1)

        def converse(number, round_number):
            own = random.Random(number * 1000 + round_number)
            if greet:
                greet(chats, number)
            script = [batch(choose_call, own, projects[number % PROJECTS]) for _ in range(steps)]
            chats.send(str(number), f"Round {round_number} of chat {number}.", script)
            # A history that grows would hide a leak of ours.
            chats.send(str(number), "/new")

        with gateway(runner) as chats:
            hermes = psutil.Process(chats.process.pid)
            for round_number in range(ROUNDS):
                with ThreadPoolExecutor(CONVERSATIONS) as pool:
                    talks = [pool.submit(converse, number, round_number) for number in range(CONVERSATIONS)]
                    while wait(talks, timeout=rng.uniform(1, 4)).not_done:
                        self.kills += kill_one(hermes, victim, rng)
                    for talk in talks:
                        talk.result()
                self.results += runner.run_since(0, "").results
                if settle:
                    chats.send("0", f"Settle {round_number}.", settle(projects))
                runner.endpoint.requests.clear()
                self.samples.append(Sample.of(hermes))
            left_running = hermes.children(recursive=True)
        assert psutil.wait_procs(left_running, timeout=30)[1] == []
        assert len(self.results) == CONVERSATIONS * ROUNDS * steps * BATCH
        print(f"kills: {self.kills}", *self.samples, sep="\n")

    def series(self, field):
        return [getattr(sample, field) for sample in self.samples]

    def growth(self, field):
        """From the rounds just after the warm ones to the last three."""
        values = self.series(field)
        return statistics.median(values[-3:]) - statistics.median(values[WARM_ROUNDS:-3])


def batch(choose_call, rng, project):
    """Different calls, since Hermes drops a duplicate from a batch."""
    calls = {}
    while len(calls) < BATCH:
        one = choose_call(rng, project, rng.randrange(1000))
        calls[repr(one)] = one
    return sum(calls.values(), start=say(""))


def kill_one(hermes, name, rng):
    with suppress(psutil.NoSuchProcess):
        if found := [child for child in hermes.children(recursive=True) if child.name() == name]:
            rng.choice(found).kill()
            return 1
    return 0


def call_of_ours(rng, project, number):
    file = str(project / "pricing.py")
    inside = {"action": "run", "workspace": str(project), "cwd": str(project)}
    return rng.choice(
        [
            call("lsp", action="references", file=file, symbol="price", limit=number + 10),
            call("lsp", action="hover", file=file, symbol="price"),
            call("lsp", action="diagnostics", file=str(project / "cart.py")),
            call("lsp", action="symbols", file=str(project / f"missing{number}.py")),
            call("sandbox", cmd=f"echo {number}", **inside),
            call("sandbox", cmd=f"echo {number} > log.txt; sleep 600 &", mode="rw-workspace", **inside),
            call("sandbox", cmd=f"echo {number}", domains=["example.com"], **inside),
            call("skills_list", category=str(number)),
        ]
    )


def call_of_hermes(rng, project, number):
    return rng.choice(
        [
            call("terminal", command=f"echo {number}; cat cart.py", workdir=str(project)),
            call("terminal", command=f"echo {number} > log.txt", workdir=str(project), background=True),
            call("write_file", path=str(project / f"note{rng.getrandbits(32)}.txt"), content=str(number)),
            call("search_files", pattern="price", path=str(project), limit=number + 10),
        ]
    )


def test_nothing_grows_with_our_tools(hermes_runner):
    def choose_environment(chats, number):
        if number % 2:
            chats.send(str(number), "/hev env use lean")

    def wake_every_server(projects):
        """So that each sample is taken in the same state."""
        return [call("lsp", action="symbols", file=str(project / "cart.py")) for project in projects]

    assert hermes_runner.command("dsh-loopguard", "hev", "env", "create", "lean").exit_code == 0
    soak = Soak(hermes_runner, 5, call_of_ours, "ty", choose_environment, wake_every_server)

    assert soak.kills >= ROUNDS
    for result in soak.results:
        if result.args.get("action") == "references" and "error" not in result.json:
            assert result.json["total"] == 2 or "incomplete" in result.json, result.text
    # A query fails only if its server is killed again during its one retry.
    outcomes = Counter((result.tool, result.json.get("code", "ok")) for result in soak.results)
    expected = {("lsp", "ok"), ("lsp", "LSP_BAD_ARGS"), ("sandbox", "ok"), ("skills_list", "ok")}
    assert sum(count for outcome, count in outcomes.items() if outcome not in expected) <= soak.kills // 10
    processes, descriptors = soak.series("processes"), soak.series("descriptors")
    assert max(processes[WARM_ROUNDS:]) <= max(processes[:WARM_ROUNDS])
    assert min(descriptors[-3:]) <= max(descriptors[:WARM_ROUNDS])
    # SQLite keeps a descriptor for each connection to Hermes' session store that was ever open at once,
    # so these follow the busiest moment. A leak would add one for each of the 200 sessions.
    assert max(soak.series("pooled")) <= 3 * CONVERSATIONS
    assert soak.growth("memory") <= soak.samples[WARM_ROUNDS].memory * MEMORY_NOISE


@pytest.mark.hermes(">=0.22")
def test_a_confined_terminal_grows_no_more_than_hermes_without_plugins(hermes_runner):
    with HermesRunner(plugins=(), parent=hermes_runner.root.parent) as bare:
        bare.env |= {name: hermes_runner.env[name] for name in ("PATH", "SSL_CERT_FILE")}
        control = Soak(bare, 2, call_of_hermes, victim=None)
    hermes_runner.configure(terminal={"backend": "sandbox"})
    soak = Soak(hermes_runner, 2, call_of_hermes, "bwrap")

    def failures(run):
        return [each.text for each in run.results if each.json.get("error") or each.json.get("exit_code")]

    assert soak.kills >= ROUNDS
    assert failures(control) == []
    # A kill ends the calls that its sandbox is running, and no later one.
    assert len(failures(soak)) <= soak.kills * BATCH, failures(soak)
    # A leak of one for each session would add 60 between the two medians.
    for field in ("processes", "descriptors", "threads"):
        assert soak.growth(field) <= max(control.growth(field), 0) + CONVERSATIONS / 2, field
    noise = soak.samples[WARM_ROUNDS].memory * MEMORY_NOISE
    assert soak.growth("memory") <= max(control.growth("memory"), 0) + noise
