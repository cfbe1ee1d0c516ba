from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_lsp.wire.framing import Decoder, encode

quick = settings(derandomize=True, deadline=None, max_examples=100)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.just("\r\n\r\nContent-Length: 1"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


@quick
@given(st.lists(values, max_size=4), st.lists(st.integers(0, 400)))
def test_messages_survive_any_chunking(results, cuts):
    stream = b"".join(encode({"result": result}) for result in results)
    edges = [0, *sorted(cuts), len(stream) + 400]
    decoder = Decoder()
    decoded = [each for start, end in pairwise(edges) for each in decoder.feed(stream[start:end])]
    assert [message["result"] for message in decoded] == results


@quick
@given(st.lists(st.binary(max_size=9) | st.sampled_from([b"Content-Length: ", b"2", b"\r\n", b"{}", b"[]"])))
def test_any_bytes_give_objects_or_a_value_error(chunks):
    decoder = Decoder()
    try:
        messages = [message for chunk in chunks for message in decoder.feed(chunk)]
    except ValueError:
        return
    assert all(isinstance(message, dict) for message in messages)


@pytest.mark.parametrize(
    "headers",
    [
        b"content-length:10\r\n\r\n",
        b"Content-Type: x\r\nContent-Length: 10\r\n\r\n",
        b"\nContent-Length: 10\n\n",
    ],
)
def test_the_length_counts_bytes_under_any_spelling_of_the_headers(headers):
    assert Decoder().feed(headers + '{"a":"é"}'.encode()) == [{"a": "é"}]


@pytest.mark.parametrize(
    "junk",
    [
        b"hello\n",
        b"x" * 5000,
        b"Note: again\n" * 500,
        b"Content-Length: -1\r\n",
        b"Content-Length: 99999999999\r\n",
        b"Content-Length: 2\r\n\r\n[]",
        b"Content-Length: 200000\r\n\r\n" + b"[" * 200_000,
    ],
    ids=lambda junk: repr(junk[:24]),
)
def test_junk_is_refused_at_once(junk):
    with pytest.raises(ValueError, match=r"b['\"]"):
        Decoder().feed(junk)
