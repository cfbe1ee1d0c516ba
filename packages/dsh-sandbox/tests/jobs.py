"""Ordinary jobs that a sandbox must not break. The benchmark gives the same ones to other sandboxes."""

import subprocess
import zipfile
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Job:
    name: str
    command: str
    prints: str
    files: dict = field(default_factory=dict)
    before: str = ""
    """Run outside the sandbox first."""
    slow: bool = False

    def prepare(self, home, workspace):
        (home / ".gitconfig").write_text("[user]\nname = Me\nemail = me@example.com\n")
        subprocess.run(self.before, shell=True, cwd=workspace, env={"HOME": str(home)}, check=True)
        for name, text in self.files.items():
            (workspace / name).parent.mkdir(exist_ok=True)
            (workspace / name).write_text(text)
        if ".whl" in self.command:
            build_wheel(workspace)


def build_wheel(folder):
    path = folder / "tiny-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("tiny.py", "print('tiny', 'works')")
        wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        wheel.writestr(
            "tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("tiny-1.0.dist-info/RECORD", "")
    return path


_ASYNCIO = """
import asyncio
async def main():
    child = await asyncio.create_subprocess_exec("echo", "async", stdout=asyncio.subprocess.PIPE)
    print((await child.communicate())[0].decode().strip(), await asyncio.to_thread(abs, -7))
asyncio.run(asyncio.wait_for(main(), 20))
"""
_POOL = """
import multiprocessing, sys
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
"""
_LOOPBACK = """
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("status", urllib.request.urlopen(f"http://localhost:{server.server_port}/job.py", timeout=20).status)
"""
_COMMIT = "echo x > new && git add -A && git commit -qm second && git log -1 --format='%s by %an'"

JOBS = [
    Job(
        "pytest with xdist",
        "python -m pytest -q -n 2",
        "2 passed",
        {
            "pytest.ini": "",
            "test_it.py": "def test_a(tmp_path): (tmp_path / 'x').touch()\ndef test_b(): pass\n",
        },
    ),
    Job("asyncio", "python job.py", "async 7", {"job.py": _ASYNCIO}),
    *(
        Job(f"multiprocessing ({method})", f"python job.py {method}", "[1, 2]", {"job.py": _POOL})
        for method in ("fork", "spawn", "forkserver")
    ),
    Job("a server on its own loopback", "python job.py", "status 200", {"job.py": _LOOPBACK}),
    Job(
        "mktemp", 'f=$(mktemp) && d=$(mktemp -d) && echo kept > "$f" && mv "$f" "$d/f" && cat "$d/f"', "kept"
    ),
    Job(
        "a venv and a local wheel",
        "python -m venv v && v/bin/pip install -q --no-index tiny-*.whl && v/bin/python -m tiny",
        "tiny works",
    ),
    Job(
        "gcc and make",
        "make -s && ./hello",
        "from C",
        {"Makefile": "hello: hello.c\n", "hello.c": '#include <stdio.h>\nint main() { puts("from C"); }\n'},
    ),
    Job(
        "cargo build --offline",
        "cargo build -q --offline && target/debug/hello",
        "from Rust",
        {
            "Cargo.toml": '[package]\nname = "hello"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/main.rs": 'fn main() { println!("from Rust"); }\n',
        },
        slow=True,
    ),
    Job("npm scripts", "npm run -s go", "42", {"package.json": '{"scripts": {"go": "node -p 6*7"}}'}),
    Job(
        "Node's execSync",
        "node job.js",
        "from a child",
        {"job.js": "console.log(require('child_process').execSync('echo from a child').toString())"},
    ),
    Job("git add -A && git commit", _COMMIT, "second by Me", before="git init -q"),
    Job(
        "a commit in a linked worktree",
        _COMMIT,
        "second by Me",
        before='git init -q "$PWD-main" && git -C "$PWD-main" commit -q --allow-empty -m first'
        ' && git -C "$PWD-main" worktree add -q "$PWD"',
    ),
    Job("writing to ~/.cache", "mkdir -p ~/.cache/t && echo hit > ~/.cache/t/f && cat ~/.cache/t/f", "hit"),
]
