"""Any bytes give a result or an InputError. Most telling in the checked build."""

import contextlib
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc

GOOD = {
    "csv": b"y,site,n,x,tags,words,t\n"
    + b"".join(
        b"%d,s%d,%d,%d.5,a|b|c%d,w%d is a word,%d\n"
        % ((i % 2, i % 3, i**3 % 97) + (i % 31,) * 3 + (i,))
        for i in range(150)
    ),
    "vw": b"1 |a x:1 y |b z\n-1 | p:q\n" * 3,
    "libsvm": b"1 1:2 3:4\n-1 2:1\n" * 3,
    "jsonl": b'{"y": 1, "a": "x", "b": [1], "c": {"d": 2}}\n{"y": 0, "a": "z"}\n',
    "arff": b"@relation r\n@attribute a {x,z}\n@attribute y real\n@data\nx,1\nz,2.5\n",
}
PIECES = st.sampled_from(
    [
        *(bytes([byte]) for byte in b",,,\"\n\r\t |:'#{}[]01-.e?\0\xff"),
        b"NA",
        b"true",
        b"1e999",
        b"9" * 900,
        b"\xc3\xa9",
        b"x" * 70,
        b"1,s,2,3,",
    ]
)


@pytest.mark.parametrize("kind", GOOD)
@settings(max_examples=150)
@given(tail=st.lists(PIECES, max_size=40).map(b"".join), start=st.booleans())
def test_any_bytes_give_a_result_or_a_clear_error(tmp_path_factory, kind, tail, start):
    log = tmp_path_factory.getbasetemp() / f"fuzz.{kind}"
    log.write_bytes(GOOD[kind] * start + tail)
    options = {"label": "y"} if kind in ("csv", "jsonl") else {}
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(sc.InputError):
        run = sc.replay(log, on_bad_row="skip", bits=6, cross="*:*", **options)
        assert run.rows >= start
