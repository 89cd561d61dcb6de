import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from _streamcore.core.hashing import name_key, text_hash

WORD = 2**64 - 1


def documented(text, seed):
    words = [text[start : start + 8].rjust(8, b"\0") for start in range(0, len(text) or 1, 8)]
    h = seed * 0x9E3779B97F4A7C15 & WORD
    for word in words:
        product = (h ^ int.from_bytes(word, "little")) * 0xBF58476D1CE4E5B9
        h = product & WORD ^ product >> 64
    return h


@given(st.binary(max_size=70), st.integers(0, WORD))
def test_the_hash_is_the_documented_one(text, seed):
    assert text_hash(text, seed) == documented(text, seed)


@pytest.mark.parametrize(
    "form", ["{}", "{:08x}", "{:x}.com", "user-{:012}", "{:x}-and-a-long-tail"]
)
@pytest.mark.parametrize("bits", [12, 16, 20, 24])
def test_patterned_ids_in_several_columns_collide_no_more_than_chance(form, bits):
    fields = [name_key(f"C{column}") for column in range(4)]
    keys = np.array([name_key(form.format(i), field) for field in fields for i in range(2**14)])
    expected = len(keys) - 2**bits * (1 - np.exp(-len(keys) / 2**bits))
    assert len(keys) - len(np.unique(keys % 2**bits)) < expected + 5 * expected**0.5
