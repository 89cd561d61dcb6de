import math
from decimal import Context, Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from _streamcore.reading.numbers import read_numbers


@settings(max_examples=1500)
@given(
    st.floats(allow_nan=False).map(repr)
    | st.from_regex(
        r"[-+]?([0-9]{1,9}\.?[0-9]{0,6}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,3})?", fullmatch=True
    )
)
def test_numbers_round_exactly_as_pythons(text):
    assert read_numbers([text]) == read_numbers([text.replace(".", ",")], ",") == [float(text)]


def test_long_decimals_round_exactly_also_beside_a_tie():
    random = np.random.default_rng(0)
    numbers = (random.normal(size=30_000) * 10.0 ** random.integers(-5, 18, 30_000)).tolist()
    texts = [*map(repr, numbers), "9007199254740993", "4503599627370497.5", "-0.000000000", "1.5"]
    texts.append("9007199254740993." + "0" * 800 + "1")
    for number in numbers:
        tie = (Decimal(number) + Decimal(math.nextafter(number, 0))) / 2
        texts += [f"{Context(prec=digits).create_decimal(tie):f}" for digits in (17, 18, 19, 20)]
    assert np.array(read_numbers(texts)).tobytes() == np.array([*map(float, texts)]).tobytes()


@settings(max_examples=1500)
@given(st.text("0123456789.-+eE/:x", min_size=2, max_size=9))
def test_what_python_refuses_is_no_number(text):
    try:
        expected = float(text)
    except ValueError:
        expected = None
    assert read_numbers([text]) == [expected]


@pytest.mark.parametrize(
    ("text", "point", "expected"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234.567,5", ",", 1234567.5),
        ("1\u00a0234,5", ",", 1234.5),
        (" 12 ", ".", 12),
        ("1,5", ".", None),
        ("0,123", ".", None),
        ("1234,567", ".", None),
        ("1.5", ",", None),
        ("12 kg", ".", None),
    ],
)
def test_grouped_thousands_are_read_and_look_alikes_are_not(text, point, expected):
    assert read_numbers([text], point) == [expected]


@pytest.mark.parametrize("text", ["", " ", "NA", "n/a", "NaN", "NULL", "None", "\\N", "?", "#N/A"])
def test_words_for_missing(text):
    assert math.isnan(read_numbers([text])[0])
