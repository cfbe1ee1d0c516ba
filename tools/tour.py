"""What tools/demo shows. Every line comes from a result that the model received, or from the disk."""

import json
import os
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness import HermesRunner, ToolResult, call
from harness.projects import write_shop
from harness.script import Reply
from harness.website import Website

SHOWN_CHARACTERS = 1500
SHOWN_PLACES = 15
SKIPPED_FOLDERS = {
    "node_modules",
    "venv",
    "target",
    "build",
    "dist",
    "vendor",
    "__pycache__",
    "site-packages",
}
MOST_FILES = 5000
FETCH = "python fetch.py {}"
FETCH_SCRIPT = """import sys, urllib.request
try:
    print(urllib.request.urlopen(sys.argv[1]).status)
except OSError as failure:
    sys.exit(failure)
"""


def heading(text: str) -> None:
    print(f"\n## {text}")


def show(result: ToolResult) -> None:
    print(f"\n> {result.tool} {json.dumps(result.args, ensure_ascii=False)}")
    print(textwrap.shorten(result.text, SHOWN_CHARACTERS, placeholder=" …"))


def confirm(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: expected that {claim}. The result above says why.")
    print(f"ok: {claim}")


def tour(hermes: HermesRunner, site: Website) -> None:
    write_shop(hermes, "cart")
    hermes.write(hermes.home / ".ssh/id_ed25519", "a made-up key")
    hermes.write("fetch.py", FETCH_SCRIPT)
    site.pages["/"] = "hello"
    steps = {
        "references": call("lsp", action="references", file="pricing.py", symbol="price"),
        "write": call("sandbox", action="run", cmd="echo oops > pricing.py"),
        "key": call("sandbox", action="run", cmd="cat ~/.ssh/id_ed25519"),
        "offline": call("sandbox", action="run", cmd=FETCH.format(f"{site.url}/?offline")),
        "listed": call(
            "sandbox", action="run", cmd=FETCH.format(f"{site.url}/?listed"), domains=["127.0.0.1"]
        ),
        "preview": call("sandbox", action="run", cmd="rm legacy.py; python -B check.py", mode="preview"),
        "discard": lambda request: call(
            "sandbox", action="discard", preview=request.find('"preview":"(.+?)"')
        ),
        **dict.fromkeys(("once", "twice", "thrice"), call("terminal", command="ls build")),
    }
    run = hermes.chat("Show me around.", steps.values(), toolsets=["lsp", "sandbox", "terminal"])
    results = dict(zip(steps, run.results, strict=True))

    heading("dsh-lsp finds references by meaning")
    show(results["references"])
    files = [entry["f"] for entry in results["references"].json.get("files", [])]
    confirm(
        files == ["cart.py"], "the uses in cart.py were found, and the other `price` in legacy.py was not"
    )

    heading("dsh-sandbox confines commands")
    show(results["write"])
    confirm(
        "Read-only" in results["write"].text and "def price" in (hermes.workspace / "pricing.py").read_text(),
        "the write was refused, and pricing.py is unchanged",
    )
    show(results["key"])
    confirm(
        results["key"].json.get("exit_code") and "made-up" not in results["key"].text, "the SSH key is hidden"
    )
    show(results["offline"])
    confirm("/?offline" not in site.visits, "the connection never reached the server")
    show(results["listed"])
    confirm("/?listed" in site.visits, "it did once that address was listed")
    show(results["preview"])
    confirm(
        "legacy.py" in results["preview"].text and (hermes.workspace / "legacy.py").exists(),
        "the preview lists what would change, and legacy.py is still there",
    )

    heading("dsh-loopguard sends a reminder at the third identical call")
    show(results["thrice"])
    reminded = ["loop_guard" in results[name].json for name in ("once", "twice", "thrice")]
    confirm(
        reminded == [False, False, True], "only the third result carries a reminder, and the call still ran"
    )


def lasting_tour(hermes: HermesRunner, site: Website) -> None:
    """With the switch where this Hermes has it, and else through the sandbox tool."""
    has_switch = "set terminal.backend sandbox" in hermes.command("dsh-sandbox", "doctor").output
    if has_switch:
        hermes.configure(terminal={"backend": "sandbox"})
        heading("With terminal.backend set to sandbox, Hermes' own tools are confined")
    else:
        hermes.settings("dsh-sandbox", enforce=True, enforce_files=True)
        heading("This Hermes can't confine its terminal, so the agent works in a lasting sandbox session")

    def shell(command: str) -> Reply:
        return call("terminal", command=command) if has_switch else call("sandbox", cmd=command, session=True)

    def grant_then_fetch(request: object) -> Reply:
        hermes.command("dsh-sandbox", "allow", "--domain", address)
        return shell(FETCH.format(f"{site.url}/?granted"))

    address, serve = site.url.removeprefix("http://"), "python -m http.server 8123"
    token = hermes.write(hermes.home / ".config/shop/token", "a made-up token")
    steps = {
        "serve": call("terminal", command=serve, background=True) if has_switch else shell(f"{serve} &"),
        "test": shell(f"until {FETCH.format('http://localhost:8123')} 2>/dev/null; do sleep 0.1; done"),
        "read": call("read_file", path=str(token)),
        "write": shell("touch ~/oops"),
        "ask": call("sandbox", action="allow", domains=[address]),
        "granted": grant_then_fetch,
    }
    run = hermes.chat(
        "Work alone.", steps.values(), toolsets=["file", "sandbox", "terminal"], args=["--yolo"]
    )
    results = dict(zip(steps, run.results, strict=True))
    show(results["serve"])
    show(results["test"])
    confirm('"200' in results["test"].text, "the agent's server lasted from one call to the next")
    show(results["read"])
    confirm("hides" in results["read"].text and "made-up" not in results["read"].text, "the token is hidden")
    show(results["write"])
    confirm(
        "Read-only" in results["write"].text and not (hermes.home / "oops").exists(),
        "nothing was written outside the project",
    )
    show(results["ask"])
    confirm("Only a person" in results["ask"].text, "--yolo did not answer for the user")
    print(f"\n$ dsh-sandbox allow --domain {address}")
    show(results["granted"])
    confirm("/?granted" in site.visits, "the server was reached once the user had allowed it")


def source_files(project: Path, extensions: set[str]) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(project):
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in SKIPPED_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names))
        yield from (path for path in paths if path.suffix in extensions and path.is_file())


def much_used_definition(project: Path, extensions: set[str], wanted: str) -> tuple[Path, str] | None:
    """Only picks what to ask about: `wanted`, or the name defined once that the most files mention."""
    definition = re.compile(
        r"^(?:[a-z]+ )*(?:def|class|func|fn|function|struct|interface) (\w{4,})", re.MULTILINE
    )
    homes: dict[str, list[Path]] = {}
    mentions: Counter[str] = Counter()
    first_mention = None
    for _, path in zip(range(MOST_FILES), source_files(project, extensions), strict=False):
        text = path.read_text(errors="replace")
        words = set(re.findall(r"\w+", text))
        mentions.update(words)
        for name in definition.findall(text):
            homes.setdefault(name, []).append(path)
        if first_mention is None and wanted.rpartition(".")[2] in words:
            first_mention = path
    if wanted:
        home = homes.get(wanted.partition(".")[0], [first_mention])[0]
        return (home, wanted) if home else None
    # A plain word such as "config" is mentioned everywhere without being this definition.
    ranked = sorted(
        homes,
        key=lambda name: (len(homes[name]) == 1, not name.isalpha() or not name.islower(), mentions[name]),
    )
    return (homes[ranked[-1]][0], ranked[-1]) if ranked else None


def navigate(hermes: HermesRunner, project: Path, wanted: str) -> None:
    # The home is temporary, so toolchains must be told where the real one keeps them.
    for name, folder in {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "GOPATH": "go"}.items():
        hermes.env[name] = os.environ.get(name, str(Path.home() / folder))
    servers = hermes.command("dsh-lsp", "servers", "--json").output
    picked = much_used_definition(project, set(re.findall(r'"(\.\w+)"', servers)), wanted)
    if picked is None:
        sys.exit(f"Found no {wanted or 'function or class'} in {project}. Name one with --symbol.")
    file, symbol = picked
    script = [call("lsp", action=action, file=str(file), symbol=symbol) for action in ("hover", "references")]
    hover, references = hermes.chat("Look at my project.", script, toolsets=["lsp"], timeout=900).results
    heading(f"{symbol}, in {file.relative_to(project)}")
    show(hover)
    if "error" in references.json:
        sys.exit(references.json["error"])
    print(f"\n> lsp {json.dumps(references.args, ensure_ascii=False)}")
    places = [(entry["f"], at) for entry in references.json["files"] for at in entry["at"]]
    for name, at in places[:SHOWN_PLACES]:
        print(f"{name}:{at['l']}:{at['c']}: {at.get('s', '')}")
    print(
        f"\n{references.json['total']} references, in {len(references.text.encode()):,} bytes for the model."
    )
    if references.json.get("unconfirmed"):
        print("It was also sent matches of the name that the language server could not confirm.")
    if "incomplete" in references.json:
        print(f"The answer is incomplete: {references.json['incomplete']}")


if __name__ == "__main__":
    print("==> Starting Hermes with a scripted model, in a temporary home", file=sys.stderr, flush=True)
    with HermesRunner() as runner:
        if sys.argv[1:]:
            navigate(runner, Path(sys.argv[1]), sys.argv[2])
        else:
            with closing(Website(runner)) as website:
                tour(runner, website)
                lasting_tour(runner, website)
