"""1,000 skills in 20 categories are written to a Hermes home, and Hermes builds its catalog from them. The
time is the median of 300 passes through the whole middleware, reading the stored choice included, for a
request with 100 messages and an environment of 20 skills. "First" is a system prompt not seen before; later
requests of a conversation reuse its narrowed prompt. Tokens are characters divided by four.
"""

import os
import statistics
import time
from pathlib import Path

from figures import Figure, Setup

from dsh_loopguard.skillenv.middleware import filter_request
from dsh_loopguard.skillenv.slash import open_commands

TITLE = "Skill environments"
SKILLS, CHOSEN, PASSES = 1000, 20, 300


def measure(setup: Setup) -> list[Figure]:
    for number in range(SKILLS):
        folder = Path(os.environ["HERMES_HOME"], "skills", f"category-{number % 20}", f"skill-{number}")
        folder.mkdir(parents=True)
        description = f"Does the job with the number {number}, from its start to its very end"
        (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: {description}\n---\nSteps.")
    commands = open_commands("chat")
    commands.create("lean")
    for number in range(CHOSEN):
        commands.add(f"skill-{number * 7}", ["lean"], "auto")
    commands.use("lean")
    catalog = commands.full_catalog()
    history = [{"role": role, "content": "words " * 200} for role in ("user", "assistant") * 50]

    def filtered(prompt: str) -> tuple[float, str]:
        request = {"messages": [{"role": "system", "content": prompt}, *history]}
        start = time.perf_counter()
        narrowed = filter_request(request, "chat")
        return (time.perf_counter() - start) * 1000, narrowed["messages"][0]["content"]

    narrowed = filtered(catalog)[1]
    if (catalog.count("- skill-"), narrowed.count("- skill-")) != (SKILLS, CHOSEN):
        raise RuntimeError(f"The catalog was not narrowed to the environment:\n{narrowed[:2000]}")
    # Each pass gets a new string, as it does in Hermes, whose hash is not yet known.
    first = statistics.median(filtered(f"{number}\n{catalog}")[0] for number in range(PASSES))
    later = statistics.median(filtered(catalog + "\n")[0] for _ in range(PASSES))
    return [
        Figure("Filtering the first request", "ms", first, target="under 2 ms", met=first < 2),
        Figure("Filtering a later request", "ms", later, target="under 2 ms", met=later < 2),
        Figure(
            "Catalog in each request", "tokens", len(narrowed) // 4, {"no environment": len(catalog) // 4}
        ),
    ]
