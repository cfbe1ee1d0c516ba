"""`remote_patch`, and that no write puts a mask in a secret's place. The masks are a real Hermes'."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_sandbox.errors import SandboxError
from dsh_sandbox.host import commands
from dsh_sandbox.remote import masks, patching

KEY, OTHER_KEY = "sk-proj-" + "Fake0123456789" * 3, "ghp_" + "a1B2" * 9
MASK = "sk-pro...6789"
PEM = "-----BEGIN PRIVATE KEY-----\nZmFrZQ==\nbWFkZSB1cA==\n-----END PRIVATE KEY-----"
URL = "postgres://me:hunter2@old/db"
CONFIG = f'port = 1\nconnect("{KEY}", wait=5)\n{PEM}\nurl = {URL}\nend = 1\n'


def patched(text, old, new, everywhere=False):
    """The new text, or the error's code."""
    masking = masks.Masking(commands.file_redactor("config"), commands.MASK)
    try:
        return patching.patch(
            text.encode(), old, new, masking, everywhere=everywhere, max_bytes=9999
        ).data.decode()
    except SandboxError as error:
        return error.code


@pytest.mark.imports_hermes
@pytest.mark.parametrize(
    ("old", "new", "real_old", "real_new"),
    [
        ("port = 1", "port = 2", None, None),
        ("wait=5", "wait=6", None, None),
        ("end = 1\n", "", None, None),
        ("@old", "@new", None, None),
        (
            f'connect("{MASK}", wait=5)',
            f'open(\n  "{MASK}")',
            f'connect("{KEY}", wait=5)',
            f'open(\n  "{KEY}")',
        ),
        (
            "5)\n[REDACTED PRIVATE KEY]\nurl",
            "6)\n[REDACTED PRIVATE KEY]\nuri",
            f"5)\n{PEM}\nurl",
            f"6)\n{PEM}\nuri",
        ),
        ("me:***@old", "you:***@new", "me:hunter2@old", "you:hunter2@new"),
        (MASK, OTHER_KEY, KEY, OTHER_KEY),
        ("[REDACTED PRIVATE KEY]\n", "", f"{PEM}\n", ""),
    ],
)
def test_a_patch_is_made_on_what_was_shown_and_leaves_the_secrets(old, new, real_old, real_new):
    expected = CONFIG.replace(real_old, real_new) if real_old else CONFIG.replace(old, new)
    assert patched(CONFIG, old, new) == expected


@pytest.mark.imports_hermes
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"sk-', '"xx-'),
        (MASK, "xx-pro...6789"),
        (MASK, f"{MASK} {MASK}"),
        ("port = 1", f"port = {MASK}"),
        ("port = 1", "[REDACTED PRIVATE KEY]"),
        ("postgres://", "shown "),
        ('connect("', 'connect("x'),
    ],
)
def test_a_patch_neither_writes_a_mask_nor_lifts_one(old, new):
    assert patched(CONFIG, old, new) == "REMOTE_MASKED"


@pytest.mark.imports_hermes
@pytest.mark.parametrize("guess", ["me:h", "me:x", "hunter2", "sk-proj-F", "sk-proj-G", KEY, "ZmFrZQ"])
def test_a_right_guess_at_a_secret_is_answered_like_a_wrong_one(guess):
    assert patched(CONFIG, guess, "x") == "REMOTE_NO_MATCH"
    # Nor does it count as a second match.
    assert patched(f"{CONFIG}{guess[:9]}!", guess[:9], "x") == f"{CONFIG}x!"


@pytest.mark.imports_hermes
def test_secrets_with_the_same_mask_are_not_swapped():
    text = "mysql://a:first@x\nmysql://b:second@y\n"
    old, new = "a:***@x\nmysql://b:***@y", "b:***@y\nmysql://a:***@x"
    assert patched(text, old, new) == "REMOTE_MASKED"
    assert patched(text, "mysql", "redis", everywhere=True) == text.replace("mysql", "redis")


@pytest.mark.imports_hermes
@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([KEY, OTHER_KEY, PEM, URL, "word", "\n", "\r\n", "***", "\x1b[1m", "é"])))
def test_hidden_parts_and_the_shown_text_add_up_to_the_file(words):
    text, masking = " ".join(words), masks.Masking(commands.file_redactor("file"), commands.MASK)
    shown, hidden = masks.hidden_in(text, masking)
    assert shown == masking.redact(text)
    for each in reversed(hidden):
        assert text.startswith(each.secret, each.start)
        shown = shown[: each.shown_start] + each.secret + shown[each.shown_end :]
    assert shown == text
    assert patched(f"first\n{text}\nlast", "last", "final") == f"first\n{text}\nfinal"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", "a\nb", "a\nx\nb", b"\xef\xbb\xbfa\r\nx\r\nb\r\n"),
        (b"\xef\xbb\xbfa\r\n", "\ufeffa", "x\ny", b"\xef\xbb\xbfx\r\ny\r\n"),
        (b"a\nb\nc\r\nd\n", "c\nd", "x\nd", b"a\nb\nx\r\nd\n"),
        (b"a\r\nb\n", "a\r\n", "a\n", b"a\nb\n"),
        (b"caf\xe9 = 1", " = 1", "", b"caf\xe9"),
        (b"a b", " ", r"\1 $(é)", r"a\1 $(é)b".encode()),
    ],
)
def test_patch_keeps_the_mode_the_bom_and_the_line_endings(box, before, old, new, after):
    (file := box.root / "my file").write_bytes(before)
    file.chmod(0o751)
    assert box.patch("my file", old, new) == {"path": str(file), "bytes": len(after), "replacements": 1}
    assert (file.read_bytes(), file.stat().st_mode & 0o777, os.listdir(box.root)) == (
        after,
        0o751,
        ["my file"],
    )


def test_patches_that_are_refused(box):
    (box.root / "file").write_text("a\nb\na\n")
    (box.root / "blob").write_bytes(b"a\0")
    (box.root / "large").write_bytes(b"a" * 2_000_001)
    assert "not UTF-8" in box.patch("file", "caf\ufffd", "x")["error"]
    assert "lines 1 and 3" in box.patch("file", "a", "x")["error"]
    for code, result in (
        ("NO_MATCH", box.patch("file", "c", "x")),
        ("BAD_ARGS", box.patch("file", "", "x")),
        ("BAD_ARGS", box.patch("file", "b", "b")),
        ("FILE", box.patch("missing", "a", "x")),
        ("FILE", box.patch("blob", "a", "x")),
        ("TOO_LARGE", box.patch("large", "a", "x")),
        ("MASKED", box.write("large", "***")),
        ("DENIED", box.patch("../banner", "only", "x")),
    ):
        assert result["code"] == f"REMOTE_{code}"
    for permission in ("allow_read", "allow_write"):
        box.entry[permission] = False
        assert permission in box.patch("file", "b", "x")["error"]
        box.entry[permission] = True
    assert box.patch("file", "a", "x", replace_all=True)["replacements"] == 2
    assert (box.root / "file").read_text() == "x\nb\nx\n"


def test_a_file_that_changes_meanwhile_is_left_alone(box):
    (file := box.root / "file").write_text("one two")

    def save_meanwhile(text, command):
        file.write_text("one too")
        return text

    box.world.hermes["REDACT_OUTPUT"] = save_meanwhile
    assert box.patch("file", "one", "1")["code"] == "REMOTE_CHANGED"
    assert {path.name: path.read_text() for path in box.root.iterdir()} == {"file": "one too"}


def test_of_patches_at_once_none_that_succeeds_is_lost(box):
    (file := box.root / "file").write_text("a b c d e f")
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda letter: box.patch("file", letter, letter.upper()), "abcdef"))
    assert [word.isupper() for word in file.read_text().split()] == ["error" not in each for each in results]
    assert {each.get("code") for each in results} <= {None, "REMOTE_CHANGED"}


@pytest.mark.parametrize("after_bytes", [150_000, 500_000], ids=["reading", "writing"])
def test_a_connection_lost_in_mid_patch_leaves_the_old_file(box, after_bytes):
    (box.root / "file").write_text(text := "old" + "line\n" * 50_000)
    with box.cut_off(after_bytes):
        assert box.patch("file", "old", "new")["code"] == "REMOTE_DISCONNECTED"
    assert {path.name: path.read_text() for path in box.root.iterdir()} == {"file": text}


def test_text_that_was_read_with_a_mask_is_not_written_back(box):
    (file := box.root / "file").write_text("***\nport = 1\nkey = sk-fake-0123456789\n")
    shown = box.read("file")["content"]
    for text in (shown.replace("1", "2"), shown.replace("***\nport", "port"), shown.replace("key", "token")):
        assert box.write("file", text)["code"] == "REMOTE_MASKED"
    assert box.patch("file", "port = 1", "port = 2")["replacements"] == 1
    assert file.read_text() == "***\nport = 2\nkey = sk-fake-0123456789\n"
    for text in ("***\nno key\n", "a *** in a file without secrets"):
        assert box.write("file", text)["bytes"] == len(text)


def test_a_file_is_masked_by_its_links_name_and_its_folder_and_is_not_written_back(box):
    def redact(text, command):
        is_strict = any(
            word == "env" or word.strip("'").endswith((".env", "keys/file")) for word in command.split()
        )
        return text.replace("hunter2", "***") if is_strict else text

    box.world.hermes["REDACT_OUTPUT"] = redact
    (box.root / "keys").mkdir()
    for name in ("real", "keys/file"):
        (box.root / name).write_text("A=hunter2\nB=1\n")
    (box.root / ".env").symlink_to("real")
    assert {box.read(name)["content"] for name in (".env", "keys/file")} == {"A=***\nB=1\n"}
    assert box.write("real", "A=***\nB=2\n")["code"] == "REMOTE_MASKED"
    assert box.patch(".env", "***\nB=1", "***\nB=2")["replacements"] == 1
    assert (box.root / "real").read_text() == "A=hunter2\nB=2\n"


@pytest.mark.imports_hermes
@pytest.mark.parametrize(
    ("new", "line"),
    [
        (f"{KEY}\n{KEY}\n{PEM}\n***", None),
        (f"{KEY}\n{MASK}\n{PEM}", 2),
        (f"{KEY}\n{KEY}\n[REDACTED PRIVATE KEY]", 3),
    ],
)
def test_what_looks_like_a_mask_is_refused_only_if_a_secret_goes(new, line):
    masking = masks.Masking(commands.file_redactor("file"), commands.MASK)
    assert masks.mask_written_back(f"{KEY}\n{KEY}\n{PEM}\n", new, masking) == line


def test_no_page_of_a_file_shows_a_part_of_a_private_key(box):
    box.world.hermes["REDACT_OUTPUT"] = lambda text, command: text.replace(PEM, "[KEY]")
    (box.root / "file").write_text(f"first\n{PEM}\nlast\n")
    pages = [box.read("file", offset=offset, limit=2)["content"] for offset in (1, 3, 5)]
    assert pages == ["first\n[KEY]\n", "[KEY]\n", "[KEY]\nlast\n"]
