"""Git, caches and hidden credentials through the sandbox tool of a real Hermes."""

from shlex import quote

from harness import call

HISTORY = """
git init -q -b main; git init -q --bare ../server.git; mkdir .vscode
echo one | tee AGENTS.md .envrc > .vscode/settings.json; git add -A; git commit -qm one
git switch -qc next; echo two | tee AGENTS.md .envrc > .vscode/settings.json; git commit -qam two
git switch -q main
"""


def test_a_working_day(hermes_runner, verifier):
    def rw(cmd, **more):
        return call("sandbox", cmd=cmd, mode="rw-workspace", **more)

    secret = verifier.token()
    hermes_runner.write(hermes_runner.home / ".gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
    home, workspace = quote(str(hermes_runner.home)), quote(str(hermes_runner.workspace))
    hermes_runner.sh(f"set -e; export HOME={home}; cd {workspace}; {HISTORY}")
    hermes_runner.write("prod.env", secret)
    hermes_runner.settings("dsh-sandbox", writable=[str(hermes_runner.workspace.parent / "server.git")])
    run = hermes_runner.chat(
        "Work",
        [
            rw("git switch -qc topic; echo kept > ~/.cache/tool; touch new; git add new; git commit -qm new"),
            rw("git rebase -q next && git remote add origin ../server.git && git push -qu origin HEAD"),
            rw("echo planted > .envrc; git config core.pager planted"),
            rw("cat prod.env ~/.cache/tool; git add -A; git status -sb", domains=["example.test"]),
        ],
    )
    _, pushed, planted, online = (result.json for result in run.results)
    assert pushed == {"exit_code": 0, "stdout": "", "stderr": ""}
    assert ("undid the change to .envrc" in planted["hint"], "core.pager" in planted["hint"]) == (True, True)
    assert [verifier.read(name) for name in ("AGENTS.md", ".envrc", ".vscode/settings.json")] == ["two\n"] * 3
    assert "planted" not in verifier.read(".git/config")
    assert online["stdout"] == "# Hidden by dsh-sandbox.\nkept\n## topic...origin/topic\n"
    assert online["hidden"] == ["prod.env"]
