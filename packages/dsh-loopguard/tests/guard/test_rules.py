import time

import pytest

from dsh_loopguard.guard.reminders import reminder
from dsh_loopguard.guard.rules import RULES
from dsh_loopguard.guard.turn import Level
from dsh_loopguard.settings import read_settings

from .steps import LONG, findings, patch, read, sh, tool, write

WORDS = ["alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"]
NAMES = [first + second for first in "abcdef" for second in "uvwxyz"]
SOURCE = [f"def function_{number}():" for number in range(2_000)]
CLEAN = "On branch main\nnothing to commit, working tree clean"
BANNER = (
    "Picked up JAVA_TOOL_OPTIONS: -Dfile.encoding=UTF-8 -XX:+UseContainerSupport -XX:MaxRAMPercentage=75 "
    "-Djava.awt.headless=true"
)
RED = sh("pytest", f"1 failed\n{LONG}", 1)
DO, UNDO = patch("a.py", "x = 1", "x = 2"), patch("./a.py", "x = 2", "x = 1")
UNCHANGED = tool("read_file", {"status": "unchanged", "dedup": True}, path="a")
BLOCKED = tool("read_file", {"error": "BLOCKED: 3 times", "already_read": 3}, path="a")


def each(make):
    """The steps that `make` returns for ten different words."""
    return [step for number, word in enumerate(WORDS) for step in make(number, word)]


def lines(offset, limit):
    numbered = [f"{number + 1}|{SOURCE[number]}" for number in range(offset, offset + limit)]
    return read("a.py", "\n".join(numbered), offset=offset + 1, limit=limit)


def diff(old, new):
    return tool("patch", {"success": True}, patch=f"*** Update File: a.py\n@@\n-{old}\n+{new}\n")


def mcp_edit(old, new):
    return tool("mcp_fs_edit_file", "ok", path="a.py", edits=[{"oldText": old, "newText": new}])


@pytest.mark.parametrize(
    ("calls", "settings", "nudged_at"),
    [
        ("aa", {}, []),
        ("aaa", {}, [3]),
        ("aabaa", {"disabled_rules": tuple(RULES)}, []),
        ("a" * 70, {}, [3, 5, 8, 16, 32, 64]),
        ("a" * 70, {"thresholds": (3, 5, 8)}, [3, 5, 8]),
        ("a" * 30, {"thresholds": (2, 20)}, [2, 20]),
        ("aaabbb", {}, [3, 6]),
        ("axaxa", {"exclude": ("tool_x",)}, [5]),
        ("aaaaa", {"exclude": ("tool_*",)}, []),
    ],
)
def test_identical_calls(calls, settings, nudged_at):
    assert list(findings([tool(f"tool_{name}", name) for name in calls], **settings)) == nudged_at


def test_key_order_does_not_matter_at_any_depth():
    one, other = tool("t", "r", a=1, b=[{"c": 2, "d": 3}]), tool("t", "r", b=[{"d": 3, "c": 2}], a=1)
    assert findings([one, other, one])[3].rule == "identical"


def test_no_other_rule_speaks_during_a_run_of_identical_calls():
    assert {finding.rule for finding in findings([RED] * 20).values()} == {"identical"}


LOOPS = {
    "polling": ([sh("status", f"{done}%") for done in (10, 20, 30)], "polling", 3),
    "polling through a file": ([sh("status > s; cat s", f"{n}%") for n in range(3)], "polling", 3),
    "polling a quiet process": ([tool("process", "running", action="poll")] * 3, "polling", 3),
    "polling a quiet remote job": ([tool("remote_job", "running", job="a1", wait=60)] * 3, "polling", 3),
    "a new timestamp is no news": ([sh("status", f"12:00:0{n} busy") for n in range(3)], "identical", 3),
    "Hermes' stubs": ([read("a"), UNCHANGED, BLOCKED], "identical", 3),
    "an edit that applies once": ([DO, *[(*DO[:2], '{"error": "not found"}')] * 2], "identical", 3),
    "two calls alternate": ([read("a"), RED] * 3, "cycle", 6),
    "three calls go round": ([read(word) for word in WORDS[:3]] * 3, "nothing_new", 8),
    "a call comes back": (each(lambda _, word: [RED, read(word)]), "revisit", 5),
    "a stub comes back": ([read("a"), read("b"), UNCHANGED, read("c"), BLOCKED], "revisit", 5),
    "the same error": ([sh(f"curl {word}.test", "no route", 7) for word in WORDS], "same_result", 4),
    "the same error, now and then": (
        each(lambda _, word: [tool("mcp_db_query", {"error": "denied"}, sql=word), read(word)]),
        "same_result",
        7,
    ),
    "a command reworded": ([sh(f"{word} a.txt", "25") for word in WORDS], "same_result", 4),
    "a silent command reworded": ([sh(f"{word} a.txt") for word in WORDS], "same_result", 5),
    "failures": ([sh(word, f"{word}: not found", 127) for word in WORDS], "failure_streak", 5),
    "a counter": ([sh(f"fetch --try {n}", LONG) for n in range(8, 11)], "near_identical", 3),
    "whitespace": ([sh(f"ls{' ' * n}-l", "x") for n in range(1, 4)], "near_identical", 3),
    "a timeout": ([sh("make", timeout=n) for n in (10, 60, 600)], "near_identical", 3),
    "a timeout in a command": ([sh(f"timeout {n} make") for n in (1, 2, 3)], "near_identical", 3),
    "old ground": ([read(word) for word in WORDS[:5] + WORDS[3::-1] + WORDS[4:5]], "nothing_new", 10),
    "undone twice": ([DO, RED, UNDO, DO, UNDO, DO], "undone_edit", 6),
    "with much between": (
        [DO, UNDO, DO, UNDO, *(write(f"{n}.py", "x") for n in range(200)), DO],
        "undone_edit",
        205,
    ),
    "back and forth between two failures": ([DO, RED, UNDO, sh("pytest", "other", 1)] * 3, "undone_edit", 9),
    "a fourth making, whatever it taught": (
        each(lambda _, word: [DO, sh("pytest", f"{word} fails"), UNDO, sh("pytest", f"no {word}")]),
        "undone_edit",
        13,
    ),
    "whole files": ([write("a", text) for text in "xyxyxy"], "undone_edit", 6),
    "a file that was read first": (
        [read("a", "1|x|1\n2|z"), *[write("a", "y"), write("a", "x|1\nz\n")] * 2, write("a", "y")],
        "undone_edit",
        6,
    ),
    "diffs": ([diff("x", "y"), diff("y", "x")] * 3, "undone_edit", 5),
    "MCP edits": ([mcp_edit("x", "y"), mcp_edit("y", "x")] * 3, "undone_edit", 5),
    "sed": ([sh(f"sed -i 's/{change}/' a") for change in ("x/y", "y/x") * 3], "undone_edit", 5),
    "echo": ([sh(f"echo {text} > a") for text in "xyxyxy"], "undone_edit", 6),
    "heredocs": ([sh(f"cat > a <<'END'\n{text}\nEND") for text in "xyxyxy"], "undone_edit", 6),
    "a bisection": ([sh("git bisect good", f"Bisecting: {word} left") for word in WORDS], "stepping", 3),
    "the next page": ([sh("./more.sh", f"page {n}\nitem {n}0\nitem {n}1") for n in range(3)], "stepping", 3),
    "a counter in a path": ([sh(f"curl -s x.test -o /tmp/page{n}.html") for n in range(40)], "dry_spell", 12),
    "a counter in a path, with a status": (
        [sh(f"curl -sw '%{{http_code}}' x.test -o /tmp/page{n}.html", "200") for n in range(40)],
        "dry_spell",
        13,
    ),
    "a counter in a redirection": ([sh(f"curl x.test > page{n}.html") for n in range(40)], "dry_spell", 25),
    "silent commands": ([sh(f": {name}") for name in NAMES], "dry_spell", 12),
    "silent changes": ([sh(f"touch {name}") for name in NAMES], "dry_spell", 24),
    "guessed names": ([sh(f"find . -name 'setup_{name}*'") for name in NAMES], "dry_spell", 8),
    "guesses with a tool": (
        [tool("search_files", {"total_count": 0}, pattern=name) for name in NAMES],
        "dry_spell",
        8,
    ),
    "guesses with a hit now and then": (
        [sh(f"grep {name} src", name * (n % 7 == 6), int(n % 7 != 6)) for n, name in enumerate(NAMES)],
        "dry_spell",
        11,
    ),
    "shifting offsets": ([lines(0, 300), *(lines(n * 7, 40) for n in range(1, 20))], "dry_spell", 9),
    "a widening grep": (
        [sh(f"grep -A {n} def a.py", "\n".join(SOURCE[: n + 1])) for n in range(5, 25)],
        "dry_spell",
        9,
    ),
    "edits that never reach the error": (
        [step for name in NAMES for step in (patch("a.py", "x", name), sh("t", "KeyError: 'id'", 1))],
        "same_error",
        16,
    ),
    "the same last error under changing output": (
        [
            step
            for n, name in enumerate(NAMES)
            for step in (patch("a.py", "x", name), sh("t | tail", f"{name}\na.c:{n}: error: no id\n1 failed"))
        ],
        "same_error",
        24,
    ),
    "nothing to commit": (
        [
            step
            for word in WORDS
            for step in (
                sh("git add -A"),
                sh(f'git commit -m "Fix {word}"', CLEAN, 1),
                sh("git status", CLEAN),
            )
        ],
        "nothing_new",
        8,
    ),
    "nothing to commit, in one command": (
        [sh(f"git add -A; git commit -am 'Fix {word}'; git status", CLEAN + LONG) for word in WORDS],
        "near_identical",
        3,
    ),
}


@pytest.mark.parametrize(("steps", "rule", "at"), LOOPS.values(), ids=LOOPS)
def test_loops_are_caught(steps, rule, at):
    first, finding = next(iter(findings(steps).items()))
    assert (finding.rule, first) == (rule, at)


@pytest.mark.parametrize(("steps", "rule", "at"), [loop for loop in LOOPS.values() if loop[1] in RULES])
def test_each_rule_can_be_turned_off_and_ignores_one_batch(steps, rule, at):
    assert rule not in {finding.rule for finding in findings(steps, disabled_rules=(rule,)).values()}
    assert findings(steps[-30:], batches=["one"] * 30) == {}


GOOD_WORK = {
    "edit and test": each(lambda _, word: [patch("a.py", "x", word), RED]),
    "rewrite and test": each(lambda number, _: [write("a.py", f"x = {number}"), RED]),
    "indent and test": each(lambda number, _: [write("a.py", " " * number + "x"), RED]),
    "sed and test": each(lambda number, _: [sh(f"sed -i '{number}d' a.py"), RED]),
    "edit and test in one call": each(lambda _, word: [sh(f"echo {word} >> a.py; pytest", LONG, 1)]),
    "edit in a script and test": each(
        lambda _, word: [tool("execute_code", {"status": "success"}, code=f"p.write_text('{word}')"), RED]
    ),
    "MCP edit and test": each(lambda _, word: [tool("mcp_fs_updateRecord", "ok", value=word), RED]),
    "edit, build, lint and test": each(
        lambda _, word: [patch("a", "x", word), sh("rm -rf out && make", LONG), sh("lint", "ok"), RED]
    ),
    "install and test": each(lambda _, word: [sh(f"pip install {word}", f"Got {word}"), RED]),
    "back to an earlier version": [write("a", text) for text in "xyx"],
    "one revert": [DO, RED, UNDO, RED],
    "fix, revert to see the test fail, fix again": [
        RED,
        DO,
        sh("pytest", "ok"),
        UNDO,
        RED,
        DO,
        sh("pytest", "ok"),
    ],
    "revert again to see whether another test failed before": [
        *(RED, DO, UNDO, RED, DO),
        *(sh("pytest other", "2 failed", 1), UNDO, sh("pytest other", "3 failed", 1), DO),
    ],
    "a new error after each edit": [
        step
        for name in NAMES
        for step in (patch("a.py", "x", name), sh("t", f"KeyError: {name}\n1 failed", 1))
    ],
    "modules that print only a banner": each(
        lambda _, w: [sh(f"cd /repo && mvn -q -pl {w} compile", BANNER)]
    ),
    "other banners": each(lambda _, word: [sh(f"./gradlew -q :{word}:build", f"OpenJDK warning: {LONG}")]),
    "commits": [
        step
        for name in NAMES
        for step in (patch("a.py", "x", name), sh("git add -A"), sh(f"git commit -qm '{name}'"))
    ],
    "many files from heredocs": [sh(f"cat > {name}.py <<END\n{name}\nEND") for name in NAMES],
    "many items": [tool("mcp_issues_label", {"success": True}, id=number) for number in range(40)],
    "pages that overlap": [lines(number * 40, 50) for number in range(30)],
    "records of one form": [
        sh(f"get {n}", f"{LONG}kind: a\nsize: b\nstate: c\nid: {n}\nend") for n in range(30)
    ],
    "one replacement in many files": each(lambda _, word: [patch(word, "x", "y"), patch(word, "y", "z")]),
    "paging": each(lambda number, word: [read("a", f"{word} {LONG}", offset=number * 100)]),
    "paging through numbers": each(lambda n, _: [sh(f"sed -n {n}p a.csv", f"{n * 7},{n * 9}\n" * 3000)]),
    "ok for each file": each(lambda _, word: [sh(f"lint {word}.py", "All checks passed!")]),
    "silence for each file": each(lambda number, _: [sh(f"gzip log{number}.txt")]),
    "one count for each file": each(lambda _, word: [sh(f"wc -l < {word}.py", "1")]),
    "ok for each item": each(lambda number, _: [tool("mcp_issues_label", {"success": True}, id=number)]),
    "ok for each write": each(lambda _, word: [write(word, "same")]),
    "searches": each(lambda _, word: [tool("search_files", {"total_count": 0}, pattern=word, path=".")])[:7],
    "numbered searches": each(lambda number, _: [tool("mcp_find", "[]", query=f"topic {number}")])[:7],
    "web searches": each(lambda _, word: [tool("web_search", {"data": {"web": []}}, query=word)])[:7],
    "searches that call it an error": each(lambda _, w: [tool("find", {"error": "No results"}, query=w)])[:7],
    "greps": each(lambda _, word: [sh(f"grep -r {word} src/", exit_code=1)])[:7],
    "piped greps": each(lambda _, word: [sh(f"grep -rn '{word}' src/ | head")])[:7],
    "finds": each(lambda _, word: [sh(f"find . -name {word}")])[:7],
    "polling that advances": each(lambda number, _: [sh("sleep 5"), sh("status", f"{number}0%")]),
    "polling that fails until ready": each(lambda n, _: [sh("a", f"{n} up", 3), sh("b", f"{n} on", 3)]),
    "browsing back and forth": each(
        lambda _, word: [tool("browser_navigate", word + LONG, url=word), tool("browser_back", {"ok": True})]
    ),
    "next page": each(lambda _, w: [tool("browser_click", "ok", ref=1), tool("browser_snapshot", w + LONG)]),
}


@pytest.mark.parametrize("steps", GOOD_WORK.values(), ids=GOOD_WORK)
def test_good_work_is_left_alone(steps):
    assert findings(steps) == {}


def test_a_batch_that_is_sent_again_and_again_is_a_loop():
    assert findings([read("a"), read("b")] * 3, batches="112233")


def test_reminders_grow_firmer_and_rarer():
    found = findings([read("a"), read("b")] * 20)
    assert {at: finding.level for at, finding in found.items()} == {
        6: Level.GENTLE,
        8: Level.FIRM,
        11: Level.FINAL,
        19: Level.FINAL,
        35: Level.FINAL,
    }


def test_a_new_loop_after_good_work_starts_gently():
    steps = [read("a"), read("b")] * 6 + GOOD_WORK["edit and test"] + [read("c"), read("d")] * 3
    assert findings(steps)[len(steps)].level is Level.GENTLE


@pytest.mark.parametrize("text", ['["todo","mcp_*"]', "[todo, 'mcp_*']", "todo,mcp_*"])
def test_a_list_that_was_stored_as_text(text):
    config = {"plugins": {"entries": {"dsh-loopguard": {"settings": {"exclude": text}}}}}
    assert read_settings(config, {}).guard.exclude == ("todo", "mcp_*")


def test_the_settings_name_every_rule():
    assert read_settings(
        {"plugins": {"entries": {"dsh-loopguard": {"settings": {"disabled_rules": list(RULES)}}}}}, {}
    ).guard.disabled_rules == tuple(RULES)


@pytest.mark.parametrize("start", ["touch x; echo", "sed -i 's/", "cat >", "git commit -a", "grep", "cd a;"])
@pytest.mark.parametrize("filler", [" ", "/", " -a", "\n", "a", "1"])
def test_no_command_or_result_makes_a_pattern_run_away(start, filler):
    began = time.process_time()
    for length in (600, 1_900, 19_000):
        findings(
            [
                sh(start + filler * length, start + filler * length, 1),
                sh(f"touch x; {start}{filler * length}"),
            ]
        )
    assert (
        time.process_time() - began < 1
    )  # It takes milliseconds; a pattern that backtracks takes many seconds.


def test_a_call_that_brings_new_data_is_not_told_to_wait():
    found = findings(LOOPS["a bisection"][0])
    assert list(found) == [3, 5, 8]
    assert not any("wait" in reminder(finding, "terminal", "{}", 0) for finding in found.values())
