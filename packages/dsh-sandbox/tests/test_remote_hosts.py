"""Reading `remote_hosts`, and what ssh is told."""

import posixpath
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_sandbox.remote import hosts, ssh
from dsh_sandbox.remote.hosts import Destination, Host


def read(entry):
    return hosts.read({"remote_hosts": {"hosts": {"box": entry, "good": "me@good"}}})


def test_the_documented_form_and_its_defaults(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    entry = {
        "host": "desktop.example.com",
        "user": "me",
        "port": 22,
        "identity_file": "~/.ssh/id",
        "workdir": "~/src/",
    }
    defaults = {
        "enabled": True,
        "connect_timeout": 10,
        "command_timeout": 120,
        "strict_host_key_checking": True,
    }
    defaults |= {"allow_read": False, "allow_write": False, "allowed_roots": [], "workdir_only": False}
    expected = Host("box", Destination("desktop.example.com", "me", 22), "/home/me/.ssh/id", workdir="~/src")
    assert read(entry).hosts["box"] == read(entry | defaults).hosts["box"] == expected


@pytest.mark.parametrize(
    ("text", "destination"),
    [
        ("homelab", ("homelab", None, None)),
        (" me@my_alias ", ("my_alias", "me", None)),
        ("me@corp.example@10.0.0.1:2222", ("10.0.0.1", "me@corp.example", 2222)),
        ("2001:db8::1", ("2001:db8::1", None, None)),
        ("me@[fe80::1%eth0]:22", ("fe80::1%eth0", "me", 22)),
    ],
)
def test_shorthand(text, destination):
    assert read(text).hosts["box"].destination == Destination(*destination)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(
            ("host", v)
            for v in (
                "-oProxyCommand=x",
                "me@-x",
                "-me@x",
                "a b",
                "a;b",
                "$(x)",
                "",
                "a:0",
                "::1%$x",
                5,
                None,
            )
        ),
        *(("user", v) for v in ("-l", "a b", "a\n", True)),
        *(("port", v) for v in (0, 70000, "ssh", True)),
        *(
            ("workdir", v)
            for v in ("src", "/", "~", "~/", "//", "/a/..", "/a/../..", "~/a/..", "~/..", "~/.", "~me/a", 1)
        ),
        *(("allowed_roots", v) for v in (["/ok", "/."], [None], "relative", {"a": 1})),
        *(("identity_file", v) for v in ("key", '/a"b', "/${HOME}", "/a\nb")),
        *(("proxy_jump", v) for v in ("-J x", "a,,b", "a`b`")),
        ("allow_write", "perhaps"),
        ("command_timeout", 0),
    ],
)
def test_one_bad_host_is_named_and_spares_the_others(field, value):
    inventory = read({"host": "box", field: value})
    assert list(inventory.hosts) == ["good"]
    [problem] = inventory.broken["box"]
    assert (problem.key, "remote_hosts.hosts.box" in problem.message) == (field, True)


@pytest.mark.parametrize(
    "entry", [None, ["a"], {"host": "a", "workdir_onyl": True}, {"host": "a", "workdir_only": True}]
)
def test_an_entry_that_makes_no_sense_is_broken(entry):
    assert list(read(entry).broken) == ["box"]


def test_blanks_and_a_leading_variable_as_the_old_plugin_takes_them(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    entry = {"host": "box", "identity_file": "$HOME/id", "port": "", "workdir": "", "allowed_roots": ""}
    assert read(entry).hosts["box"] == Host("box", Destination("box"), "/home/me/id")


def test_a_disabled_host_is_omitted_even_if_it_is_bad():
    assert read({"host": "-x", "enabled": False}) == hosts.Inventory(
        {"good": Host("good", Destination("good", "me"))}, {}
    )


@pytest.mark.parametrize("section", ["box", {"box": "me@box"}, {"hosts": ["box"]}])
def test_a_section_of_the_wrong_shape_is_reported(section):
    assert "mapping of aliases" in hosts.read({"remote_hosts": section}).broken["remote_hosts"][0].message


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["", ".", "..", "a", "~"]), max_size=6).map("/".join).filter(bool))
def test_an_accepted_folder_lies_strictly_below_its_anchor(text):
    if accepted := read({"host": "a", "workdir": text}).hosts.get("box"):
        home = "/home/me" if text.startswith("~") else ""
        assert posixpath.normpath(home + accepted.workdir.removeprefix("~")).startswith(f"{home}/")
        assert accepted.workdir.strip("~/.") or accepted.workdir.endswith("~")


def test_the_users_ssh_config_cannot_undo_the_safe_options(tmp_path):
    lax = "ForwardAgent yes\nRequestTTY force\nStrictHostKeyChecking no\nBatchMode no\n"
    lax += "RemoteCommand x\nLocalForward 1 a:1"
    (tmp_path / "config").write_text(f"Host alias\nHostName ::1\nPort 2200\nUser them\n{lax}\n")
    program, *words = ssh.connect_command(read("alias").hosts["box"], str(tmp_path / "control"), 60)
    effective = subprocess.check_output(
        [program, "-G", "-F", tmp_path / "config", *words], text=True
    ).splitlines()
    assert set(effective) > {
        *("hostname ::1", "port 2200", "user them", "batchmode yes", "forwardagent no", "requesttty false"),
        *("stricthostkeychecking true", "connecttimeout 10", "serveraliveinterval 15"),
    }
    assert not [line for line in effective if line.startswith(("localforward", "remotecommand x"))]
