import json
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_loopguard.loops.graph import parse_graph, schema
from dsh_loopguard.loops.graph.placeholders import fill

DIAMOND = """
workflow: diamond
nodes:
  top: {task: Start., output: "sub/it's $(top).md"}
  left:
    task: Left.
    depends_on: top
    output_schema: {type: object, required: [n], properties: {n: {type: [integer, null], minimum: 1}}}
  right: {task: Right., kind: Verifier, depends_on: [top], checks: ['grep -q ok "{output}"']}
  end: {kind: reduce, depends_on: "left, right", command: "echo ran >> runs; cat {inputs}"}
"""


@pytest.fixture
def graph(cli, home):
    class Graph:
        folder = home / "state/graphs/diamond"

        def __call__(self, action, *options):
            return cli("graph", action, "g.yaml", *options)

        def advance(self, *options, **outputs):
            for name, text in outputs.items():
                self.path(name).unlink(missing_ok=True)
                self.path(name).write_text(text)
            result = self("advance", *options)
            return json.loads(result.out) | {"exit": result.status}

        def path(self, name):
            return self.folder / {"top": "sub/it's $(top).md", "left": "left.json"}.get(name, f"{name}.md")

        def define(self, nodes):
            Path("g.yaml").write_text(f"workflow: diamond\nnodes: {nodes}")

    Path("g.yaml").write_text(DIAMOND)
    return Graph()


def test_the_plan_in_each_form(graph, home):
    assert "wave 2\n  left   worker    left.json  after top\n  right  verifier" in graph("plan").out
    assert json.loads(graph("plan", "--json").out)["waves"] == [["top"], ["left", "right"], ["end"]]
    assert '  n3[["end"]]\n  n1 --> n3\n  n2 --> n3\n' in graph("plan", "--mermaid").out
    assert not (home / "state").exists()


def test_the_manifest(graph):
    manifest = json.loads(graph("run").out)
    assert list(manifest) == ["contract", "workflow", "output_dir", "execution", "waves"]
    assert (manifest["contract"], manifest["output_dir"]) == ("tumnis.graph/v1", str(graph.folder))
    _, middle, last = manifest["waves"]
    assert (middle["index"], middle["delegated_nodes"], last["reduce_nodes"]) == (
        2,
        ["left", "right"],
        ["end"],
    )
    assert [task["goal"] for task in middle["delegate_tasks"]] == ["Left.", "Right."]
    assert str(graph.path("top")) in middle["delegate_tasks"][0]["context"]
    assert middle["outputs"]["left"] == str(graph.path("left"))
    graph.path("right").write_text("ok")
    subprocess.run(middle["check_commands"]["right"][0], shell=True, check=True)


BOMB = "\n".join(["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 40))])


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("{a: {task: t, depends_on: b}, b: {task: t, depends_on: a}}", "cycle: a -> b -> a"),
        ("{a: {task: t, depends_on: a}}", "cycle: a -> a"),
        ("{alpha: {task: t}, b: {task: t, depends_on: alpah}}", "dependency 'alpah'. Did you mean alpha?"),
        ("\n  a: {task: t}\n  a: {task: u}", "line 4: duplicate id or key 'a'"),
        ("{a: {task: t, output: /etc/x}}", "absolute"),
        ("{a: {task: t, output: 'C:\\x'}}", "absolute"),
        ("{a: {task: t, output: b/../../x}}", "outside the graph's state folder"),
        ("{a: {task: t, output: b/}}", "a file's name"),
        ("{a: {task: t, output: X}, b: {task: t, output: ./x}}", "shared by a and b"),
        ("{a: {task: t, output: x}, b: {task: t, output: x/y}}", "needs it as a folder"),
        ("{../a: {task: t}}", "with no dot at an end, not '../a'"),
        ("{a: {kind: reduce}}", "give it a `command`"),
        ("{a: {task: t, command: c}}", "only a reducer runs"),
        ("{a: {task: t, kind: verifier}}", "nothing to verify"),
        ("{a: {task: t, kind: boss}}", "worker, verifier or reduce"),
        ("{a: {task: t, output_schema: {type: obj}}}", "a valid JSON Schema"),
        ("{a: {task: t, output_schema: a.json}}", "written in place"),
        ("{a: }", "nodes.a.task is required"),
        ("[a, b]", "a mapping from id to node"),
        ("{[a]: b}", "a key must be text"),
        ("{a: {<<: b}}", "a mapping or list of mappings for merging"),
        ("&a {a: *a}", "names no finished anchor"),
        ("{a: {task: t}}\n---\nb: c", "several YAML documents"),
        ("[" * 100_000, "nested more than 64"),
        (f"x\n{BOMB}", "with aliases expanded"),
        ("x" * 9_000_000, "larger than 8 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_graph_is_named(graph, nodes, cause):
    graph.define(nodes)
    result = graph("plan")
    assert result.status == 2
    assert cause in result.err


def test_merged_fields_and_an_unknown_encoding(graph):
    graph.define("{a: &base {task: t, output: x}, b: {output: y, <<: *base}}")
    assert "b  worker    y" in graph("plan").out
    Path("g.yaml").write_bytes("a: b\nc: é".encode("cp1252"))
    assert "line 2 is not UTF-8" in graph("plan").err


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sets(st.integers(0, 20)), min_size=1, max_size=20))
def test_each_node_is_in_the_wave_after_its_last_dependency(wanted):
    nodes = {
        f"n{index}": {"task": "t", "depends_on": [f"n{other}" for other in others if other < index]}
        for index, others in enumerate(wanted)
    }
    graph = parse_graph({"workflow": "w", "nodes": dict(reversed(nodes.items()))}, "test")
    wave = {node.id: index for index, members in enumerate(graph.waves) for node in members}
    for name, node in nodes.items():
        assert wave[name] == 1 + max((wave[other] for other in node["depends_on"]), default=-1)


FORMS = [
    "cat {inputs}",
    'cat "{inputs}"',
    "cat '{inputs}'",
    'printf %s "$(cat {inputs})"',
    ": \\'; cat {inputs}",
    "# it's a comment\ncat {inputs}",
    "sh -c 'cat {inputs}'",
    "sh -c 'cat \"{inputs}\"'",
    'sh -c "cat {inputs}"',
    "printf %s `cat {inputs}`",
    'printf %s "$(case a in a) cat {inputs};; esac)"',
    "sh <<'END'\ncat {inputs}\nEND",
    "eval cat {inputs}",
]


@pytest.fixture(autouse=True)
def links(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("links")
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.lists(st.text(" '\"$`\\;(){}*é!x", min_size=1), min_size=2, max_size=2))
def test_a_path_stays_a_path_in_any_shell_form(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("paths") / names[0]
    folder.mkdir()
    paths = [folder / "plain.md", folder / names[1]]
    for path, text in zip(paths, "ab", strict=True):
        path.write_text(text)
    for form in FORMS:
        command = fill(form, "", list(map(str, paths)))
        assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == "ab", form


def test_a_folder_of_links_that_others_can_write_is_refused(graph, links):
    graph.define("""{a: {task: t, checks: ["grep 'x' {output}"]}}""")
    assert graph("advance").status == 0
    next(links.iterdir()).chmod(0o777)
    assert "is not your own" in graph("advance").err


@pytest.mark.parametrize(
    "command",
    [
        'cat "$DSH_INPUT_1" > "$DSH_OUTPUT"',
        'while IFS= read -r path; do cat "$path"; done < "$DSH_INPUTS_FILE"',
        "sh -c 'cat {inputs} > {output}'",
        "sh -c 'cat {inputs} > part; mv part {output}'",
    ],
)
def test_a_reducer_gets_its_paths(graph, command):
    end = {"kind": "reduce", "depends_on": "a", "command": command, "output": "sub/it's $(top).md"}
    graph.define(json.dumps({"a": {"task": "t"}, "end": end | {"checks": 'grep x "$DSH_OUTPUT"'}}))
    graph.advance()
    assert (graph.advance(a="x")["status"], graph.path("top").read_text()) == ("done", "x")
    [check] = json.loads(graph("run").out)["waves"][1]["check_commands"]["end"]
    subprocess.run(check, shell=True, check=True)


def test_a_reducer_with_more_inputs_than_one_argument_holds(graph):
    nodes = {f"{'n' * 70}{number}": {"task": "t"} for number in range(900)}
    end = {"kind": "reduce", "depends_on": list(nodes), "command": "cat {inputs}"}
    graph.define(json.dumps(nodes | {"end": end}))
    graph.advance()
    assert graph.advance(**dict.fromkeys(nodes, "x"))["status"] == "done"
    assert graph.path("end").read_text() == "x" * 900


def test_a_graph_belongs_to_its_project_and_is_checked_again(graph, tmp_path, monkeypatch):
    definition = "{a: {task: t, checks: [test -e ready]}, b: {task: t, depends_on: a}}"
    graph.define(definition)
    Path("ready").touch()
    assert [graph.advance(**step)["status"] for step in ({}, {"a": "x"}, {"b": "y"}, {})][2:] == ["done"] * 2
    assert "diamond: done, 2 of 2" in graph("status").out
    Path("ready").unlink()
    step = graph.advance()
    assert (step["status"], step["exit"], list(step["rejected"])) == ("rejected", 1, ["a"])
    assert graph.path("a").read_text() == "x"

    monkeypatch.chdir(tmp_path)
    graph.define(definition)
    assert json.loads(graph("status", "--json").out)["nodes"] == {"a": "ready", "b": "waiting"}
    own = Path(graph.advance()["outputs"]["a"])
    own.write_text("other")
    graph.advance()
    assert "  a  rejected\n    `test -e ready` exited 1." in graph("status").out
    graph("reset")
    assert (own.parent.exists(), graph.path("a").read_text()) == (False, "x")


@pytest.mark.parametrize("options", [(), ("--node", "b")])
def test_a_graph_is_not_done_if_a_later_node_broke_a_check(graph, options):
    graph.define("{a: {task: t, checks: [test -e ready]}, b: {task: t, checks: [echo ran >> runs]}}")
    Path("ready").touch()
    graph.advance()
    graph.advance(a="x")
    Path("ready").unlink()
    step = graph.advance(*options, b="y")
    assert (step["status"], step["exit"], list(step["rejected"])) == ("rejected", 1, ["a"])
    assert Path("runs").read_text() == "ran\n"
    assert json.loads(graph("status", "--json").out)["nodes"] == {"a": "rejected", "b": "finished"}
    Path("ready").touch()
    assert (graph.advance()["status"], graph.path("a").read_text()) == ("done", "x")
    assert "diamond: done" in graph("status").out


def test_a_graph_is_not_done_if_its_reducer_broke_a_check(graph):
    graph.define(
        "{a: {task: t, checks: [test -e ready]}, b: {kind: reduce, depends_on: a, command: rm -v ready}}"
    )
    Path("ready").touch()
    graph.advance()
    assert list(graph.advance(a="x")["rejected"]) == ["a"]


def test_the_example_is_not_done_while_a_claim_fails(cli, home):
    def advance(**outputs):
        for name, text in outputs.items():
            (home / "state/graphs/compare" / name.replace("_", ".")).write_text(text)
        return json.loads(cli("graph", "advance", example).out)["status"]

    example = Path(__file__).parents[2] / "examples/graphs/compare.yaml"
    advance()
    advance(sqlite_json='{"claims": [1]}', postgres_json='{"claims": [2]}')
    verdicts = ["FAILS 1\nFAILS 2", "HOLDS 1\nFAILS 2", "HOLDS 1\nHOLDS 2"]
    assert [advance(verdict_md=verdict) for verdict in verdicts] == ["rejected", "rejected", "done"]


def test_a_schemas_pattern_has_a_time_limit(graph, monkeypatch):
    graph.define("{left: {task: t, output_schema: {pattern: '^(a+)+$'}}}")
    graph.advance()
    assert "does not match" in graph.advance(left='"b"')["rejected"]["left"][0]
    monkeypatch.setattr(schema, "SCHEMA_SECONDS", 1)
    assert "took over 1 s" in graph.advance(left=f'"{"a" * 60}b"')["rejected"]["left"][0]


def test_a_worker_hands_off_inside_the_folder_that_it_may_write(graph, monkeypatch):
    monkeypatch.setenv("HERMES_WRITE_SAFE_ROOT", str(Path.cwd()))
    handoff = Path(re.search("folder:\n(.+)", graph.advance()["delegate_tasks"][0]["context"])[1])
    assert handoff.is_relative_to(Path.cwd())
    handoff.parent.mkdir(parents=True)
    handoff.write_text("go")
    assert (graph.advance()["nodes"], graph.path("top").read_text()) == (["left", "right"], "go")
    assert list(Path().iterdir()) == [Path("g.yaml")]


def test_a_diamond_from_start_to_end(graph):
    assert [graph.advance()["nodes"] for _ in range(2)] == [["top"], ["top"]]
    assert graph.advance(top="go")["nodes"] == ["left", "right"]
    step = graph.advance(left='{"n": 0}', right="ok")
    assert (step["status"], step["exit"], step["nodes"]) == ("rejected", 1, ["left"])
    assert "at $.n: 0 is less than the minimum of 1" in step["delegate_tasks"][0]["context"]
    assert "not JSON" in graph.advance(left='{"n": NaN}')["rejected"]["left"][0]
    assert "must not be empty" in graph.advance(left="")["rejected"]["left"][0]
    for step in (graph.advance(left='\ufeff{"n": null}'), graph.advance()):
        assert (step["status"], step["exit"], step["delegate_tasks"]) == ("done", 0, [])
    assert graph.path("end").read_text() == '\ufeff{"n": null}ok'
    assert Path("runs").read_text() == "ran\n"

    assert "diamond@1" in graph("reset").out
    assert graph.folder.with_name("diamond@1").joinpath("end.md").exists()
    assert graph.advance()["nodes"] == ["top"]


def test_a_changed_input_is_caught_and_restored(graph):
    graph.advance()
    graph.advance(top="true")
    step = graph.advance(top="forged", right="ok")
    assert (step["restored"], graph.path("top").read_text()) == (["top"], "true")
    assert "input top was changed" in step["rejected"]["right"][0]
    assert graph.advance()["nodes"] == ["left", "right"]
    assert graph.advance(right="ok")["nodes"] == ["left"]


def test_a_worker_cannot_write_a_later_nodes_output(graph):
    graph.advance()
    assert "before its inputs were accepted" in graph.advance(top="go", right="ok")["rejected"]["right"][0]


def test_a_link_is_no_handoff(graph, tmp_path):
    graph.advance()
    graph.path("top").symlink_to(Path("g.yaml").absolute())
    assert "must be an ordinary file" in graph.advance()["rejected"]["top"][0]
    graph.path("top").unlink()
    graph.path("top").parent.rmdir()
    graph.path("top").parent.symlink_to(tmp_path)
    assert "leads outside" in graph("advance").err


@pytest.mark.parametrize(
    ("command", "cause"),
    [("echo no >&2; exit 3", "exited 3:\nno"), ("rm -f {inputs}; echo x", "changed the input a")],
)
def test_a_bad_reducer_is_rejected(graph, command, cause):
    graph.define(f"{{a: {{task: t}}, b: {{kind: reduce, depends_on: a, command: '{command}'}}}}")
    graph.advance()
    step = graph.advance(a="x")
    assert cause in step["rejected"]["b"][0]
    assert (step["exit"], graph.path("a").read_text()) == (1, "x")


def test_one_node_is_handed_off_alone(graph):
    graph.advance()
    graph.advance(top="go")
    assert graph.advance("--node", "left")["exit"] == 1
    step = graph.advance("--node", "right", left='{"n": 1}', right="ok")
    assert (step["status"], step["exit"], step["finished"]) == ("accepted", 0, 2)
    assert "has no node 'x'" in graph("advance", "--node", "x").err


def test_a_finished_node_cannot_be_redefined(graph):
    graph.advance()
    graph.advance(top="go")
    Path("g.yaml").write_text(DIAMOND.replace("Left.", "Port."))
    assert graph.advance()["delegate_tasks"][0]["goal"] == "Port."
    Path("g.yaml").write_text(DIAMOND.replace("Start.", "Begin."))
    assert "finished under another definition" in graph("advance").err


def test_a_batch_fits_hermes_limit(graph, home):
    graph.define({name: {"task": "t"} for name in "abcde"})
    assert graph.advance()["nodes"] == ["a", "b", "c"]
    (home / "config.yaml").write_text("delegation: {max_concurrent_children: 4}")
    assert len(graph.advance()["nodes"]) == 4


def test_a_schema_fetches_nothing(graph):
    graph.define("{left: {task: t, output_schema: {$ref: 'http://127.0.0.1:9/s'}}}")
    graph.advance()
    graph.path("left").write_text("{}")
    assert "nothing is fetched" in graph("advance").err


def test_submit_needs_hermes(graph):
    assert "Kanban is not in this environment" in graph("submit", "--assignee", "default").err


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "examples").glob("*/*.yaml")), ids=str)
def test_the_examples_are_valid(cli, path):
    words = ("loop", "status") if path.parent.name == "loops" else ("graph", "plan")
    assert cli(*words, path).status == 0


def test_a_rejected_output_makes_way_for_the_next_worker_and_is_kept(graph):
    graph.define("{a: {task: t, checks: [test -e mended]}}")
    graph.advance()
    step = graph.advance(a="first try")
    kept = Path(step["rejected"]["a"][-1].removeprefix("The rejected file was moved to ").removesuffix("."))
    assert (graph.path("a").exists(), kept.read_text()) == (False, "first try")
    assert str(kept) in step["delegate_tasks"][0]["context"]
    assert (graph.advance("--node", "a")["exit"], graph.path("a").exists()) == (1, True)
    graph.advance()
    Path("mended").touch()
    assert (graph.advance()["status"], graph.path("a").read_text()) == ("done", "first try")


@pytest.mark.parametrize("word", ["true", "007", "1.10", "1e3", "2025-01-01", "no", "=", "0x1F", "12:30"])
def test_a_value_stays_as_it_was_typed(graph, word):
    graph.define(f"\n  a:\n    task: {word}")
    assert graph.advance()["delegate_tasks"][0]["goal"] == word


def test_a_key_may_not_be_repeated_beside_a_merge(graph):
    graph.define("{a: &a {task: t}, b: &b {<<: *a, task: u}, c: {<<: *b}}")
    assert graph("plan").status == 0
    graph.define("{a: &a {task: t}, b: {<<: *a, task: u, task: v}}")
    assert "duplicate id or key 'task'" in graph("plan").err
