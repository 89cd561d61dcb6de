"""The hash of names and categories, for Python callers."""


def text_hash(bytes text, uint64_t seed=0):
    return hash64(text, len(text), seed)


def name_key(str name, uint32_t seed=0):
    """The key of a column's name or, with that key as the seed, of one of its categories."""
    cdef bytes text = name.encode("utf-8", "surrogatepass")
    return key_of(text, len(text), seed)
