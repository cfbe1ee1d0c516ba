"""Servers are shared, bounded and reaped, and nothing is left behind."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

from .helpers import FaultyProject, eventually, is_running


def sibling(project, name):
    project.write({f"../{name}/pyproject.toml": "", f"../{name}/a.py": "name = 1\n"})
    return f"../{name}/a.py"


def roots(project):
    return sorted(os.path.basename(root) for _, root in project.pool.running())


def test_the_least_recently_used_server_makes_room(tmp_path):
    with FaultyProject(tmp_path) as project:
        project.configure(max_servers=2)
        a, b, c = (sibling(project, name) for name in "abc")
        for file in (a, b, a, c):
            assert project.hover(file) == {"text": "fine"}
        assert roots(project) == ["a", "c"]
        assert [is_running(each["pid"]) for each in project.received("initialize")] == [True, False, True]


def test_an_idle_server_is_reaped_with_its_children(tmp_path):
    with FaultyProject(tmp_path, {"initialize": "fork"}) as project:
        project.configure(idle_seconds=1)
        assert project.hover() == {"text": "fine"}
        pids = (project.base / "pids").read_text().split()
        eventually(lambda: not roots(project) and not any(map(is_running, pids)))


def test_different_servers_work_at_once(tmp_path):
    # Each answers only when the other has a request too.
    with FaultyProject(tmp_path, {"textDocument/hover": "meet"}) as project, ThreadPoolExecutor() as threads:
        files = [sibling(project, name) for name in "ab"]
        assert list(threads.map(project.hover, files)) == [{"text": "fine"}] * 2


def test_a_query_that_never_gets_its_turn_times_out(tmp_path):
    stop = threading.Event()
    with (
        FaultyProject(tmp_path, {"textDocument/hover": "ignore"}) as project,
        ThreadPoolExecutor() as threads,
    ):
        project.call_with(interrupted=stop.is_set)
        first = threads.submit(project.hover)
        eventually(lambda: project.received("textDocument/hover"))
        project.configure(timeout=1)
        assert "did not leave a server free" in project.hover()["error"]
        stop.set()
        assert first.result()["code"] == "LSP_INTERRUPTED"
        assert len(project.received("textDocument/hover")) == 1


def test_many_threads_on_few_real_servers_each_get_their_own_answer(project):
    project.configure(max_servers=2)
    for count in range(1, 5):
        project.write(
            {f"../p{count}/pyproject.toml": "", f"../p{count}/a.py": "def f(): ...\n" + "f()\n" * count}
        )
    counts = [1, 2, 3, 4] * 6
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(
            lambda count: project.ask("references", file=f"../p{count}/a.py", symbol="f"), counts
        )
        assert [result.get("total", result) for result in results] == counts
    assert len(roots(project)) == 2


def test_restarts_leave_no_descriptor_thread_or_process(tmp_path):
    def held():
        return len(os.listdir("/dev/fd")), threading.active_count()

    before = held()
    with FaultyProject(tmp_path) as project:
        for _ in range(10):
            assert project.hover() == {"text": "fine"}
            os.kill(project.received("initialize")[-1]["pid"], signal.SIGKILL)
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
    assert [is_running(each["pid"]) for each in project.received("initialize")] == [False] * 10
