"""The scanner against the JSON library and the reader of dicts."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jiter import from_json

import streamcore as sc
from _streamcore.core.batch import BadRow, Batch
from _streamcore.reading.encoder import Kind
from _streamcore.reading.jsonlines import JsonReader
from streamcore.schema.columns import Column, Schema
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.sources.jsonlines import object_of
from streamcore.sources.text import as_chunk

ROLES = {"site": "category", "n": "count", "x": "value", "tags": "set", "at.hour": "mixed"}
PLAN = Plan(
    Schema([Column(name, role) for name, role in ROLES.items()], others="mixed"),
    [ColumnPlan("y", Kind.NUMBER_LABEL)],
)
keys = st.sampled_from(["site", "Site", "n", "x", "tags", "at", "hour", "y", "é", 'a"b', ""])
texts = st.text('a1 .-é"\\/\n😀', max_size=12) | st.sampled_from(["true", "NA", "inf", "1e3"])
scalars = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | texts
values = st.recursive(scalars, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v))
spellings = st.fixed_dictionaries(
    {
        "ensure_ascii": st.booleans(),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), (" ,\t ", "  : ")]),
    }
)


def outcome(batch):
    refused = {row: str(error) for row, error in batch.rejections.items()}
    return [array.tobytes() for array in (*batch.entries(), batch.info)], refused


def both_ways(lines):
    """What the scanner and the library make of the lines, and how many the scanner passed on."""
    scanned, parsed, passed_on = Batch(), Batch(), []
    text = b"".join(line + b"\n" for line in lines)
    reader = JsonReader(
        PLAN.record_reader(), "\n", from_json, lambda line: passed_on.append(1) or object_of(line)
    )
    reader.read(as_chunk(text), len(text), scanned)
    records = [(n, x, None) for n, x in enumerate(map(object_of, lines)) if x is not None]
    PLAN.record_reader().read(records, parsed)
    return outcome(scanned), outcome(parsed), len(passed_on)


@given(st.lists(st.dictionaries(keys, values), max_size=5), spellings)
def test_any_objects_give_the_entries_of_their_dicts(rows, spelling):
    scanned, parsed, _ = both_ways([json.dumps(row, **spelling).encode() for row in rows])
    assert scanned == parsed


@given(st.data())
def test_a_damaged_line_is_refused_if_the_library_refuses_it(data):
    line = b'{"y": -10.5e+1, "site": "a", "tags": ["p", 7, null], "at": {"hour": true}, "z": 0}'
    at = data.draw(st.integers(0, len(line)))
    damage = data.draw(st.text('{}[]",:.-+e0 \t', max_size=2)).encode()
    line = line[:at] + damage + line[at + data.draw(st.integers(0, 2)) :]
    scanned, parsed, _ = both_ways([line])
    assert scanned == parsed
    assert bool(scanned[1]) or not isinstance(object_of(line), BadRow)


@pytest.mark.parametrize(
    "line",
    [
        b'{"z": 1, "z": 2, "n": 3, "n": 4}',
        b'{"at": {"hour": 1}, "at": {"minute": 2}}',
        b'{"new": {"k": 1}, "new.k": 2}',
        b'{"site": -0, "x": NaN, "n": 1e999}',
        b'{"tags": [true, 1.50, [2]]}',
        b'{"a":' * 20 + b"1" + b"}" * 20,
        json.dumps({f"k{i}": i for i in range(20_000)}).encode(),
    ],
    ids=range(7),
)
def test_unusual_lines_are_left_to_the_library(line):
    scanned, parsed, passed_on = both_ways([line, b'{"site": "next"}'])
    assert scanned == parsed
    assert passed_on >= 1


def test_ordinary_lines_never_reach_the_library():
    row = {"y": 1, "site": "café", "n": 2**64, "x": -1e-7, "tags": ["a", 1], "at": {"hour": None}}
    scanned, parsed, passed_on = both_ways([json.dumps(row | {"new": False}).encode() + b"\r"])
    assert (scanned, passed_on) == (parsed, 0)


def test_blank_lines_change_nothing_but_the_line_numbers(write):
    lines = [json.dumps({"y": i % 2, "n": i if i < 900 else f"id{i}"}) for i in range(1000)]
    plain = sc.replay(write("plain.jsonl", "\n".join(lines)), label="y")
    spaced = write("spaced.jsonl", ("\n" + " " * 600 + "\n\n").join(lines))
    assert sc.replay(spaced, label="y").model == plain.model
    with pytest.raises(sc.InputError, match="line 3: not a JSON object"):
        sc.replay(write("bad.jsonl", f"{lines[0]}\n\n{{\n{lines[1]}"), label="y")
