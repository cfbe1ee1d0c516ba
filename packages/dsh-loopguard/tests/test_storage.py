import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsh_loopguard.storage import locked, write_atomically


def test_writes_the_text_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "new folder" / "état.json"
    write_atomically(path, "old")
    write_atomically(path, "né\r\n\ud800")
    assert path.read_bytes() == "né\r\n\\ud800".encode()
    assert os.listdir(path.parent) == ["état.json"]


def test_a_write_that_fails_leaves_no_temporary_file(tmp_path):
    (tmp_path / "state").mkdir()
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path / "state", "text")
    assert os.listdir(tmp_path) == ["state"]


def test_threads_take_turns(tmp_path):
    path = tmp_path / "count"
    write_atomically(path, "0")

    def increment(_):
        with locked(path):
            write_atomically(path, str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, range(40)))
    assert path.read_text() == "40"


def test_a_killed_holder_frees_the_lock(tmp_path):
    path = tmp_path / "state"
    hold = (
        "import sys, pathlib; from dsh_loopguard.storage import locked\n"
        "with locked(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", hold, path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(BlockingIOError), locked(path, wait=False):
            pass
        holder.kill()
    with locked(path, wait=False):
        pass
