"""What we read and write by hand in git's and other programs' formats, held to those programs."""

import glob
import os
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from dsh_sandbox.confine.network.routes import Router
from dsh_sandbox.confine.policy import patterns, project_secrets
from dsh_sandbox.confine.policy.git import ask, config, keys, repository
from dsh_sandbox.confine.preview.changes import Change
from dsh_sandbox.confine.preview.git import refs
from dsh_sandbox.confine.preview.review import diff
from dsh_sandbox.confine.preview.tree import Tree
from dsh_sandbox.host import commands
from dsh_sandbox.terminal import visitor

quick = settings(derandomize=True, deadline=None, max_examples=30)


def joined(*pieces, least=1, most=6):
    return st.lists(st.sampled_from(pieces), min_size=least, max_size=most).map("".join)


names = joined(*"a.é \t\n\r\u202f*?[]\\\"'#!-", "\udcff").filter(lambda name: name.strip("."))


@quick
@given(
    st.lists(
        st.sampled_from(["[a]", '[a "B.\\"c\\\\ "]', "[a.B]", '[a ""]', "flag", "; why"])
        | joined(*"a é\t\r#;=[", '" a "', '\\"', "\\\\", "\\n", "\\b", "\\\n", least=0).map(
            "key = {}".format
        ),
    )
)
def test_git_reads_back_the_settings_that_we_write(lines):
    written = config.settings_in("\n".join(["[top]", *lines]).encode())
    assume(written)
    assert config.settings_in(keys.as_file(written).encode()) == written


def test_a_configuration_that_git_cannot_read_still_loses_its_secrets():
    text = (
        b"[http\nextraHeader = fake\n[a]\nurl = https://me:fake@a.test\nhelper = !echo fake\nbare = false\n"
        b"token: fake\nextraHeader Authorization: Basic fake==\n"
    )
    assert config.without_secrets(text) == b"[http\n[a]\nurl = https://a.test\nbare = false\n"


@quick
@given(names)
@example("Screenshot 9.00\u202fAM.png")
def test_the_pattern_for_a_hidden_file_makes_git_pass_it_over(name):
    with tempfile.TemporaryDirectory() as top:
        ask.ask("init", top)
        [pattern] = project_secrets._patterns([f"{top}/{name}"], [repository.of_checkout(top)])
        Path(top, ".git/info/exclude").write_bytes(os.fsencode(f"{pattern}\n"))
        for each in (name, "another file"):
            Path(top, each).touch()
        assert ask.ask("ls-files", "-z", "--others", "--exclude-standard", cwd=top) == b"another file\0"


@quick
@given(joined("a", "a", "é", "/", ".", ".lock", "@", "{", " ", "*", "\n").map("refs/{}".format))
@example("refs/.a")
@example("refs/heads/a.")
@example("refs/heads//a")
def test_a_ref_has_a_name_that_git_allows(name):
    assert bool(refs._IS_NAME(name)) == (ask.ask("check-ref-format", name) is not None)


def content_of(path):
    if path.is_symlink():
        return os.readlink(path)
    return (path.read_bytes(), os.access(path, os.X_OK)) if path.exists() else None


texts = joined("a", "\n", "\r\n", "-- a\n", "\\", "\udcff", least=0).map(os.fsencode)
contents = st.none() | st.tuples(texts, st.booleans()) | st.sampled_from(["a", "b c"])


@quick
@given(names, contents, contents)
def test_git_applies_our_diff(name, before, after):
    assume(before != after)
    with tempfile.TemporaryDirectory() as top:
        old, new = Path(top, "old", name), Path(top, "new", name)
        for path, content in ((old, before), (new, after)):
            path.parent.mkdir()
            if isinstance(content, str):
                path.symlink_to(content)
            elif content:
                path.write_bytes(content[0])
                path.chmod(0o755 if content[1] else 0o644)
        preview = SimpleNamespace(host=Tree(str(old.parent)), upper=Tree(str(new.parent)))
        patch = "".join(
            diff.unified(preview, [Change(name, preview.host.state(name), preview.upper.state(name))])
        )
        subprocess.run(["git", "apply", "-"], input=os.fsencode(patch), cwd=old.parent, check=True)
        assert content_of(old) == after


@pytest.fixture(scope="module")
def small_tree(tmp_path_factory):
    top = tmp_path_factory.mktemp("tree")
    for folder in ("", "a", "a/a", "a/.b", "[a]"):
        (top / folder).mkdir(exist_ok=True)
        for name in ("b", ".a", "a.b"):
            (top / folder / name).touch()
    return str(top)


@quick
@given(
    st.lists(
        st.sampled_from(["a", "b", "*", "**", "?", "*.b", "[ab]", ".*", "[[]a]"]), min_size=2, max_size=4
    )
)
def test_a_glob_hides_what_pythons_glob_finds(small_tree, parts):
    assume(parts[-1] != "**")  # For that one we hide the folder itself.
    pattern = "/".join(parts)
    found = glob.glob(pattern, root_dir=small_tree, recursive=True, include_hidden=True)
    ours = filter(os.path.lexists, patterns.expand([pattern], [small_tree]))
    assert set(ours) == {f"{small_tree}/{each}" for each in found}


addresses = joined("http://", "a", "1", ":", "@", "[", "]", "/", ".", "*", ",", " ", "%", "\udcff", "99999")


@quick
@given(addresses, addresses)
@example("http://proxy:port", "")
def test_any_proxy_variables_give_a_route_or_a_failed_connection(proxy, no_proxy):
    environ = {"https_proxy": proxy, "no_proxy": no_proxy}
    router = Router(["a.test"], ["192.0.2.1"], environ, lambda _: ["192.0.2.1"], lambda *place: place)
    try:
        host, port = router.open("https", "a.test", 443).connection
    except OSError as error:
        message = str(error)
    else:
        assert host in f"{proxy} 192.0.2.1"
        assert 0 < port < 65536
        return
    assert "proxy" in message


def test_a_line_break_in_another_programs_socket_name_does_no_harm():
    with socket.socket(socket.AF_UNIX) as ours, socket.socket(socket.AF_UNIX) as other:
        ours.bind(f"\0{visitor.prefix()}{os.getpid()}-test")
        other.bind(f"\0test-{os.getpid()}\n\n")
        assert f"{visitor.prefix()}{os.getpid()}-test" in visitor._doors()


@pytest.mark.imports_hermes
@quick
@given(st.sampled_from(["Update", "Add", "Delete", "Move"]), joined("a", "b", " ", "->", "\t", "\r", "File:"))
@example("Move", " ->a")
def test_each_file_that_hermes_would_patch_is_seen(verb, rest):
    from tools.patch_parser import parse_v4a_patch

    line = f"*** {verb} File:{rest}"
    operations, _ = parse_v4a_patch(f"*** Begin Patch\n{line}\n@@\n-a\n+b\n*** End Patch")
    header = commands._PATCHED_FILE.match(line)
    ours = {name.strip() for name in header.groups() if name} if header else set()
    assert {name for each in operations for name in (each.file_path, each.new_path) if name} <= ours
