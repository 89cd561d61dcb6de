import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from _streamcore.core.hashing import fasthash64, name_key

WORD = 2**64 - 1


def published(text, seed):
    def mix(h):
        h = (h ^ h >> 23) * 0x2127599BF4325C37 & WORD
        return h ^ h >> 47

    h = seed ^ len(text) * 0x880355F21E6D1965 & WORD
    for start in range(0, len(text), 8):
        h = (h ^ mix(int.from_bytes(text[start : start + 8], "little"))) * 0x880355F21E6D1965 & WORD
    return mix(h)


def test_the_reference_gives_smhashers_verification_value():
    hashes = b"".join(published(bytes(range(n)), 256 - n).to_bytes(8, "little") for n in range(256))
    assert published(hashes, 0) & 0xFFFFFFFF == 0xA16231A7


@given(st.binary(min_size=1, max_size=70), st.integers(0, WORD))
def test_the_hash_is_fasthash64(text, seed):
    assert fasthash64(text, seed) == published(text, seed)


def test_sequential_ids_collide_no_more_than_chance():
    slots = np.array([name_key(str(i), name_key("user")) for i in range(2**16)]) % 2**16
    assert len(np.unique(slots)) > 0.99 * 2**16 * (1 - np.exp(-1))
