import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_loopguard.loops.graph import parse_graph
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
        ("{a: {kind: reduce, task: t}}", "give it a `command`"),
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


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.text(" '\"$`\\;(){}*é!x", min_size=1),
    st.sampled_from(
        ["{output}", '"{output}"', "'{output}'", '"$(printf %s {output})"', ": \\'; printf %s {output}"]
    ),
)
def test_a_path_stays_a_path(path, form):
    command = form if form.startswith(":") else f"printf %s {form}"
    assert (
        subprocess.run(["sh", "-c", fill(command, path, [])], capture_output=True, text=True).stdout == path
    )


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
