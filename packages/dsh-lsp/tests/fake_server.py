"""A language server that exists to go wrong. Its one argument is a JSON object of faults, by method.

A fault is a word (see `misbehave`), a reply such as {"result": ...}, or a list of these: one for each start.
It appends what it is sent to ../log.jsonl.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

LOG = Path("../log.jsonl")
STARTS = LOG.read_text().count('"initialize"') if LOG.exists() else 0
FAULTS = json.loads(sys.argv[1])


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    sys.stdout.flush()


def misbehave(word):
    """Returns whether to answer after all."""
    if word == "crash":
        sys.exit("out of cheese")
    elif word == "junk":
        print("Welcome to the server!", flush=True)
    elif word == "freeze":
        time.sleep(600)
    elif word == "chatter":
        sys.stderr.write("x" * 3_000_000)
    elif word == "flood":
        while True:
            sys.stderr.write("x" * 1_000_000)
    elif word == "pester":
        while True:
            send(id="x" * 10_000, method="workspace/workspaceFolders")
    elif word == "panic":
        print("panic: no such call\n" + "goroutine 1 [select]:\n" * 500, file=sys.stderr, flush=True)
        os._exit(2)
    elif word == "fork":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path("../pids").write_text(f"{os.getpid()} {child.pid}")
    elif word == "meet":
        Path(f"../here-{os.getpid()}").touch()
        while len(list(Path("..").glob("here-*"))) < 2:
            time.sleep(0.01)
    return word in ("chatter", "fork", "meet")


while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split(b":")[1])))
    with LOG.open("a") as log:
        print(json.dumps(message | {"pid": os.getpid()}), file=log)
    if message.get("method") == "exit":
        break
    fault = FAULTS.get(message.get("method"), {})
    fault = fault[min(STARTS, len(fault) - 1)] if isinstance(fault, list) else fault
    if isinstance(fault, str):
        if not misbehave(fault):
            continue
        fault = {}
    time.sleep(fault.get("delay", 0))
    for extra in fault.get("send", ()):
        send(**extra)
    if "id" in message and "method" in message:
        if fault.get("busy", 0) > 0:
            fault["busy"] -= 1
            send(id=message["id"], error={"code": -32801, "message": "content modified"})
        elif "error" in fault:
            send(id=message["id"], error=fault["error"])
        else:
            usual = {"contents": "fine"} if message["method"] == "textDocument/hover" else None
            send(id=message["id"], result=fault.get("result", usual))
