import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamcore as sc
from _streamcore.reading.delimited import DelimitedReader
from _streamcore.reading.encoder import Encoder
from streamcore.sources import stream, text

CELLS = st.text('ab ,;"\n\r\té5', max_size=12) | st.text("xy", min_size=60, max_size=70)


@settings(max_examples=400)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=3), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_cells_are_split_as_the_csv_module_and_pyarrow_do(rows, separator, quoting):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, quoting=quoting).writerows([["a", "b", "c"], *rows])
    raw = out.getvalue().encode()
    found = DelimitedReader(Encoder([]), separator, 3).split(text.as_chunk(raw), len(raw), 99)

    def tidy(rows):
        return [cells for row in rows if any(cells := [cell.strip() for cell in row])]

    assert [cells for _, _, cells in found] == tidy(
        csv.reader(io.StringIO(out.getvalue(), newline=""), delimiter=separator)
    )
    table = pyarrow.csv.read_csv(
        io.BytesIO(raw),
        parse_options=pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys("abc", "string")),
    )
    assert [cells for _, _, cells in found[1:]] == tidy(row.values() for row in table.to_pylist())


CITIES = ["New York, NY", 'the "Big" one', "two\nlines", "Zürich", "", '5" nail']
ROWS = [["city", "visits", "price", "click"]] + [
    [CITIES[(i * i + i // 7) % 6], i * 37 % 1500, f"{i * 131 % 2000}.25", int(i * i % 7 < 2)]
    for i in range(300)
]


def saved(rows=ROWS, lineterminator="\n", **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator=lineterminator, **dialect).writerows(rows)
    return out.getvalue()


def edited(column, change):
    return [ROWS[0]] + [[*r[:column], change(r[column]), *r[column + 1 :]] for r in ROWS[1:]]


def zipped(content):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", content)
    return out.getvalue()


def zstd(content):
    return stream.import_module(stream._ZSTD).compress(content)


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd,
    "zip": zipped,
}
SAME = {
    "crlf": saved(lineterminator="\r\n"),
    "bom": "\ufeff" + saved(),
    "no final newline": saved().rstrip(),
    "blank lines": "\n\n" + saved([*ROWS[:9], [], ["  "], [""] * 4, *ROWS[9:], [""] * 9, []]),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "decimal commas": saved(edited(2, lambda price: price.replace(".", ",")), delimiter=";"),
    "thousands": saved(edited(2, lambda price: f"{float(price):,}")),
    "spaces": saved(edited(0, lambda city: f" {city} "))
    .replace(',"', ', "')
    .replace(".25", ".25 "),
    "title": saved([["Clicks, March", "", "", ""], [], ["exported by ops"], *ROWS]),
    "excel's hint": "sep=;\n" + saved(delimiter=";"),
    "header case": saved([["City ", "VISITS", "Price", " Click"], *ROWS[1:]]),
    "column order": saved([row[::-1] for row in ROWS]),
    "trailing separator": saved([[*row, ""] for row in ROWS]),
    "trailing separator below the header": saved([ROWS[0]] + [[*row, ""] for row in ROWS[1:]]),
    "whole numbers with a point": saved(edited(1, float)),
    "decomposed accents": saved().replace("ü", "u\u0308"),
    "a long line": saved(
        edited(0, lambda city: city + " " * (3_000_000 if city == "Zürich" else 0))[:3]
    )
    + saved(ROWS[3:]),
    **{
        f"labels {no}": saved(edited(3, [no, yes].__getitem__))
        for no, yes in [("No", "YES"), ("-1", "+1"), ("false", "True"), ("0.0", "1.0")]
    },
    **{name: compress(saved().encode()) for name, compress in COMPRESSORS.items()},
}


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_gives_the_same_predictions(write, replayed, variant):
    _, clean = replayed(write("clean.csv", saved()), label="click", bits=12)
    _, other = replayed(write("other.csv", SAME[variant]), label="click", bits=12)
    np.testing.assert_array_equal(other, clean)


def test_another_encoding_must_be_named(write, replayed):
    _, clean = replayed(write("clean.csv", saved()), label="click")
    for encoding in "latin-1", "utf-16":
        log = write("log.csv", saved().encode(encoding))
        with pytest.raises(sc.InputError, match="--encoding"):
            sc.replay(log, label="click")
        np.testing.assert_array_equal(replayed(log, label="click", encoding=encoding)[1], clean)


@pytest.mark.parametrize("chunk", [64, 1000, 1 << 20])
@pytest.mark.parametrize("threads", [1, 4])
def test_chunks_threads_and_files_change_nothing(write, monkeypatch, chunk, threads):
    whole = sc.replay(write("whole.csv", saved()), label="click", bits=12)
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk)
    write("day2.csv", saved(ROWS[:40]))
    last = write("day10.csv", saved([row[::-1] for row in [ROWS[0], *ROWS[40:]]], delimiter="\t"))
    parts = sc.replay(last.with_name("day*.csv"), label="click", bits=12, threads=threads)
    assert parts.model == whole.model and parts.metrics == whole.metrics


@pytest.mark.parametrize("label", [3, "3"])
def test_a_header_is_found_when_the_label_is_a_position(write, label):
    assert sc.replay(write("with.csv", saved()), label=label).schema[3].name == "click"
    assert sc.replay(write("without.csv", saved(ROWS[1:])), label=label).rows == 300


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,1,2.5", "line 3002: the row has 3 cells instead of 4"),
        ("a,1,2.5,0" + ",x" * 200, "line 3002: the row has 204 cells instead of 4"),
        ("a,many,2.5,0", "line 3002, column 'visits': 'many' is not a number"),
        ("a,1,inf,0", "line 3002, column 'price': the value is infinite"),
        ("a,1,2.5,2", "line 3002, column 'click': 2 is a third label"),
        ("a,1,2.5,-1", "line 3002, column 'click': -1 is a third label"),
        ('"a"b,1,2.5,0', "line 3002: the row has text after a closing quote"),
    ],
)
def test_a_bad_row_stops_the_run_or_is_skipped(
    write, tmp_path, monkeypatch, replayed, line, message
):
    monkeypatch.setattr(text, "CHUNK_BYTES", 5000)
    good = "".join(f"s{i % 9},{i % 50},{i % 13}.5,{i % 3 == 0:d}\n" for i in range(3000))
    log = write("log.csv", f"site,visits,price,click\n{good}{line}\n{good}")
    with pytest.raises(sc.InputError, match=f"log.csv, {message}"):
        sc.replay(log, label="click", predictions=tmp_path / "scores.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]

    with pytest.warns(UserWarning, match="skipped"):
        run, predictions = replayed(
            log, label="click", on_bad_row="skip", rejects=tmp_path / "bad.csv"
        )
    clean = sc.replay(write("clean.csv", f"site,visits,price,click\n{good}{good}"), label="click")
    assert (run.rows, run.rejected, run.model) == (6000, 1, clean.model)
    assert np.flatnonzero(np.isnan(predictions)).tolist() == [3000]
    (rejected,) = csv.DictReader((tmp_path / "bad.csv").read_text().splitlines())
    assert rejected["row"] == line and rejected["place"].endswith("line 3002")


def test_line_numbers_count_quoted_line_ends_and_titles(write):
    log = write("log.csv", 'Title\n\nsite,click\n"a\nb",1\n\nc,0\nd,0,0\n')
    with pytest.raises(sc.InputError, match="line 8: the row has 3 cells"):
        sc.replay(log, label="click")


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_truncated_archive_is_an_error(write, name):
    whole = COMPRESSORS[name](saved().encode())
    for size in len(whole) // 2, len(whole) - 3:
        with pytest.raises(sc.InputError, match=r"cut short|cannot be read"):
            sc.replay(write(f"log.csv.{name}", whole[:size]), label="click")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("site,click\n", "has no rows"),
        ("site,clik\na,1\n", "did you mean 'clik'"),
        ("site,site,click\na,b,1\n", "two columns are named 'site'"),
        ('site,click\na,1\n"b,0\nc,1\n', "line 3: a quote opens and never closes"),
        ("price;click\n1,234;1\n5,678;0\n", "choose with --decimal"),
        ("size,click\n" + "".join(f"{i}.5 kg,{i % 2}\n" for i in range(40)), "numbers with a unit"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(write, content, message):
    with pytest.raises(sc.InputError, match=message):
        sc.replay(write("log.csv", content), label="click")


def test_limits_are_refused(write, tmp_path):
    with pytest.raises(sc.InputError, match="no file matches"):
        sc.replay(tmp_path / "*.csv", label="click")
    with pytest.raises(sc.InputError, match="more than 100,000 columns"):
        sc.replay(write("wide.csv", "1," * 200_000 + "1\n"), label=0)
    with pytest.raises(sc.InputError, match="line 2002: the row is longer than 64 MiB"):
        sc.replay(
            write("long.csv", "a,click\n" + "x,1\ny,0\n" * 1000 + "z" * 2**26 + "z,1\n"),
            label="click",
        )
    with pytest.raises(ValueError, match="bits must be a whole number at least 1 and at most 30"):
        sc.replay(write("log.csv", saved()), label="click", bits=40)


def test_typographic_spaces_and_quotes_part_words_as_plain_ones_do(write):
    def model(title):
        log = write("log.csv", f"title,y\n{title},1\nother words,0\n")
        return sc.replay(log, label="y", role={"title": "text"}).model

    assert model("it’s\u00a0“new”—café…") == model("it's 'new'-café...")
    assert model("a\u200cb") != model("a b")
