import json

from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_sandbox.output import Capture, render


def captured(chunks, chars):
    capture = Capture(chars)
    for chunk in chunks:
        capture.write(chunk)
    return capture


streams = st.lists(
    st.builds(bytes.__mul__, st.binary(max_size=6), st.sampled_from([1, 50, 9000])), max_size=4
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(streams, streams, st.integers(200, 3000), st.integers(500, 5000))
def test_a_result_fits_and_is_whole_unless_it_says_otherwise(out, err, max_chars, max_json):
    result = {"stdout": captured(out, max_chars), "stderr": captured(err, max_chars)}
    text = render(result, str, max_chars, max_json)
    assert len(text) <= max_json
    shown = json.loads(text)
    for key, chunks in (("stdout", out), ("stderr", err)):
        whole = b"".join(chunks).decode(errors="replace")
        if key in shown.get("truncated", ""):
            head, rest = shown[key].split("\n[… middle cut; ")
            assert whole.startswith(head)
            assert whole.endswith(rest.partition(" …]\n")[2])
        else:
            assert shown[key] == whole


def test_a_secret_that_lies_across_the_cut_is_redacted():
    secret = "sk-" + "s3cr3t" * 6
    for padding in range(460, 500):
        capture = captured(
            [b"x" * padding, secret.encode(), b"x" * 100_000, secret.encode(), b"x" * padding], 1000
        )
        assert (
            "3"
            not in render({"stdout": capture}, lambda text: text.replace(secret, "*"), 1000, 9000).split("[")[
                0
            ]
        )
