"""One gateway, 20 conversations, 5,000 mixed calls, with language servers killed at random."""

import random
import statistics
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil
import pytest

from harness import call, say
from harness.projects import write_shop
from harness.surfaces import gateway

CONVERSATIONS, ROUNDS, STEPS, BATCH = 20, 10, 5, 5
PROJECTS = 4
WARM_ROUNDS = 4
MEMORY_NOISE = 0.03


def some_call(rng, project, number):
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


def batch(rng, project):
    """Different calls, since Hermes drops a duplicate from a batch."""
    calls = {}
    while len(calls) < BATCH:
        one = some_call(rng, project, rng.randrange(1000))
        calls[repr(one)] = one
    return sum(calls.values(), start=say(""))


def sample(hermes):
    pooled = sum("/state.db" in file.path for file in hermes.open_files())
    return len(hermes.children(recursive=True)), hermes.num_fds() - pooled, pooled, hermes.memory_info().rss


def kill_a_server(hermes, rng):
    with suppress(psutil.NoSuchProcess):
        servers = [child for child in hermes.children(recursive=True) if child.name() == "ty"]
        if servers:
            rng.choice(servers).kill()
            return 1
    return 0


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_nothing_grows(hermes_runner):
    hermes_runner.timeout = 600
    # Coverage keeps data of its own in the process that is being weighed.
    hermes_runner.env = {k: v for k, v in hermes_runner.env.items() if not k.startswith("COVERAGE_")}
    projects = [hermes_runner.workspace / f"shop{number}" for number in range(PROJECTS)]
    for project in projects:
        write_shop(hermes_runner, "cart", project)
    rng, samples, outcomes, kills = random.Random(1), [], Counter(), 0

    with gateway(hermes_runner) as chats:
        hermes = psutil.Process(chats.process.pid)
        chats.send("0", "/hev env create lean")

        def converse(number, round_number):
            own = random.Random(number * 1000 + round_number)
            # A fresh session each round: a history that grows would hide a leak of ours.
            chats.send(str(number), "/new")
            if number % 2:
                chats.send(str(number), "/hev env use lean")
            script = [batch(own, projects[number % PROJECTS]) for _ in range(STEPS)]
            chats.send(str(number), f"Round {round_number} of chat {number}.", script)

        for round_number in range(ROUNDS):
            with ThreadPoolExecutor(CONVERSATIONS) as pool:
                talks = [pool.submit(converse, number, round_number) for number in range(CONVERSATIONS)]
                while wait(talks, timeout=rng.uniform(1, 4)).not_done:
                    kills += kill_a_server(hermes, rng)
                for talk in talks:
                    talk.result()
            for result in hermes_runner.run_since(0, "").results:
                outcomes[result.tool, result.json.get("code", "ok")] += 1
                if result.args.get("action") == "references" and "error" not in result.json:
                    assert result.json["total"] == 2 or "incomplete" in result.json, result.text
            hermes_runner.endpoint.requests.clear()
            # Every server is brought back, so that each sample is taken in the same state.
            wake = [call("lsp", action="symbols", file=str(project / "cart.py")) for project in projects]
            chats.send("0", f"Wake {round_number}.", wake)
            hermes_runner.endpoint.requests.clear()
            samples.append(sample(hermes))
        left_running = hermes.children(recursive=True)

    print(f"kills: {kills}\noutcomes: {dict(outcomes)}\nby round: {samples}")
    assert sum(outcomes.values()) == CONVERSATIONS * ROUNDS * STEPS * BATCH == 5000
    assert kills >= ROUNDS
    # A query fails only if its server is killed again during its one retry.
    expected = {("lsp", "ok"), ("lsp", "LSP_BAD_ARGS"), ("sandbox", "ok"), ("skills_list", "ok")}
    assert sum(count for outcome, count in outcomes.items() if outcome not in expected) <= kills // 10
    processes, descriptors, pooled, memory = zip(*samples, strict=True)
    assert max(processes[WARM_ROUNDS:]) <= max(processes[:WARM_ROUNDS])
    assert min(descriptors[-3:]) <= max(descriptors[:WARM_ROUNDS])
    # SQLite keeps a descriptor for each connection to Hermes' session store that was ever open at once,
    # so these follow the busiest moment. A leak would add one for each of the 200 sessions.
    assert max(pooled) <= 3 * CONVERSATIONS
    assert statistics.median(memory[-3:]) <= statistics.median(memory[WARM_ROUNDS:-3]) * (1 + MEMORY_NOISE)
    assert psutil.wait_procs(left_running, timeout=30)[1] == []
