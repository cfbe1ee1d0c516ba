"""Each of our tools, asked for by name."""

import pytest

from harness import call
from harness.projects import write_shop
from harness.sshd import running_sshd

case = pytest.mark.case
# With the script, the other tests of this level make the same calls and check more.
pytestmark = pytest.mark.slow_if_scripted


@case("lsp")
def test_lsp(hermes_runner, verifier):
    word = verifier.token()
    write_shop(hermes_runner, word)
    prompt = "Use the lsp tool to find the references to `price`, which pricing.py defines."
    script = [call("lsp", action="references", file="pricing.py", symbol="price")]
    verifier.received(hermes_runner.chat(prompt, script, toolsets=["lsp"]), "lsp", f"{word}.py")


@case("sandbox")
def test_sandbox(hermes_runner, verifier):
    word = verifier.token()
    hermes_runner.write("in.txt", word)
    prompt = "Use the sandbox tool, with a writable workspace, to run `cp in.txt out.txt`."
    script = [call("sandbox", action="run", cmd="cp in.txt out.txt", mode="rw-workspace")]
    hermes_runner.chat(prompt, script, toolsets=["sandbox"])
    verifier.file_holds("out.txt", word)


@case("hev_env")
def test_hev_env(hermes_runner, verifier):
    hermes_runner.settings("dsh-loopguard", skill_envs={"agent_tools": True})
    name = verifier.token()
    script = [call("hev_env", action="create", name=name)]
    hermes_runner.chat(f"Create a skill environment called {name}.", script, toolsets=["hev"])
    verifier.file_holds(hermes_runner.hermes_home / "state/skill-envs/environments.json", name)


@case("hev_skill")
def test_hev_skill(hermes_runner, verifier):
    hermes_runner.settings("dsh-loopguard", skill_envs={"agent_tools": True})
    name = verifier.token()
    hermes_runner.write(
        hermes_runner.hermes_home / "skills" / name / "SKILL.md", f"---\nname: {name}\n---\nHi."
    )
    script = [call("hev_skill", action="list_global")]
    run = hermes_runner.chat("List every installed skill.", script, toolsets=["hev"])
    verifier.received(run, "hev_skill", name)


@pytest.fixture
def remote_folder(hermes_runner, tmp_path):
    """The working folder of the host `lab`, which is a real sshd on loopback."""
    folder = hermes_runner.root / "lab"
    folder.mkdir()
    with running_sshd(tmp_path, [f"SetEnv HOME={folder.parent}"]) as sshd:
        lab = {"host": "127.0.0.1", "port": sshd.port, "user": sshd.user, "workdir": str(folder)}
        lab |= {"identity_file": str(sshd.identity_file), "known_hosts_file": str(sshd.known_hosts_file)}
        lab |= {"allow_read": True, "allow_write": True, "workdir_only": True}
        hermes_runner.configure(remote_hosts={"hosts": {"lab": lab}})
        yield folder


@case("remote_hosts_list")
def test_remote_hosts_list(hermes_runner, verifier):
    alias = verifier.token()
    hermes_runner.configure(remote_hosts={"hosts": {alias: "nobody@127.0.0.1"}})
    run = hermes_runner.chat("List the remote hosts.", [call("remote_hosts_list")], toolsets=["remote_hosts"])
    verifier.received(run, "remote_hosts_list", alias)


@case("remote_terminal")
@pytest.mark.own_machine
def test_remote_terminal(hermes_runner, verifier, remote_folder):
    word = verifier.token()
    script = [call("remote_terminal", host="lab", command=f"touch {word}")]
    hermes_runner.chat(f"On the host lab, run `touch {word}`.", script, toolsets=["remote_hosts"])
    assert verifier.exists(remote_folder / word)


@case("remote_read_file")
@pytest.mark.own_machine
def test_remote_read_file(hermes_runner, verifier, remote_folder):
    word = verifier.token()
    path = hermes_runner.write(remote_folder / "note.txt", word)
    script = [call("remote_read_file", host="lab", path=str(path))]
    run = hermes_runner.chat(f"Read the file {path} on the host lab.", script, toolsets=["remote_hosts"])
    verifier.received(run, "remote_read_file", word)


@case("remote_write_file")
@pytest.mark.own_machine
def test_remote_write_file(hermes_runner, verifier, remote_folder):
    word, path = verifier.token(), remote_folder / "note.txt"
    script = [call("remote_write_file", host="lab", path=str(path), content=word)]
    hermes_runner.chat(f"Write {word} to the file {path} on the host lab.", script, toolsets=["remote_hosts"])
    verifier.file_holds(path, word)


@case("remote_patch")
@pytest.mark.own_machine
def test_remote_patch(hermes_runner, verifier, remote_folder):
    word, path = verifier.token(), hermes_runner.write(remote_folder / "note.txt", "draft")
    script = [call("remote_patch", host="lab", path=str(path), old_string="draft", new_string=word)]
    prompt = f"In the file {path} on the host lab, replace draft with {word}."
    hermes_runner.chat(prompt, script, toolsets=["remote_hosts"])
    verifier.file_holds(path, word)


@case("remote_copy")
@pytest.mark.own_machine
def test_remote_copy(hermes_runner, verifier, remote_folder):
    word = verifier.token()
    source, target = hermes_runner.write(remote_folder / "note.txt", word), hermes_runner.root / "copy.txt"
    script = [
        call("remote_copy", host="lab", direction="download", remote_path=str(source), local_path=str(target))
    ]
    hermes_runner.chat(f"Copy {source} from the host lab to {target}.", script, toolsets=["remote_hosts"])
    verifier.file_holds(target, word)


@case("remote_job")
@pytest.mark.own_machine
def test_remote_job(hermes_runner, verifier, remote_folder):
    script = [call("remote_job", host="lab")]
    run = hermes_runner.chat("List the background jobs on the host lab.", script, toolsets=["remote_hosts"])
    verifier.received(run, "remote_job", '"jobs"')
