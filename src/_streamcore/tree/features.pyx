"""The features that a tree has met, and their slots."""

from _streamcore.core.state cimport data_of

import numpy as np

from _streamcore.core.batch import BadRow

REMEMBERED_NAMES = 100_000


cdef class FeatureMap(Stateful):
    def __init__(self):
        self.met = {}
        self.adopt(np.zeros((0, 2), np.uint32))

    cpdef bind(self):
        cdef Place* place
        cdef Py_ssize_t slot
        self.features = <Feature*> self.view("table", np.uint32, (-1, 2))
        kinds, names = self.arrays["table"][:, 1], self.facts.get("names", {})
        if len(kinds) > MAX_FEATURES or np.any(kinds > SET) or not isinstance(names, dict):
            raise ValueError("the tree's features are not valid")
        self.count, self.has_valued = len(kinds), np.any(kinds == VALUED)
        self.all_numeric = np.all(kinds == NUMERIC)
        self.all_categorical = np.all(kinds >= CATEGORICAL)
        self.mask = (8 << int(self.count).bit_length()) - 1
        keys = self.arrays["table"][:, 0].copy()
        by_key = np.argsort(2 * keys.astype(np.int64) + (kinds >= CATEGORICAL)).astype(np.int64)
        places = np.zeros((self.mask + 1, sizeof(Place)), np.uint8)
        self.derived = keys, by_key, places
        self.keys, self.by_key = <uint32_t*> data_of(keys), <int64_t*> data_of(by_key)
        self.places = <Place*> data_of(places)
        for slot in range(self.count):
            code = code_of(self.features[slot].key, self.features[slot].kind >= CATEGORICAL)
            place = place_of(self.places, self.mask, code)
            place.code, place.slot = code, slot

    def meet(self, str name, uint32_t field):
        """Hold a name until its feature is learned, since predicting must not change the state."""
        if name != str(field) and len(self.met) < REMEMBERED_NAMES:
            self.met[field] = name

    cdef object extended(self, const Row* row):
        cdef Py_ssize_t i
        cdef const Place* place
        table, added, filled = self.arrays["table"].copy(), {}, set()
        for i in range(row.size):
            if not is_number(self, row, i):
                key, kind = row.fields[i], SET if row.fields[i] in filled else CATEGORICAL
                filled.add(key)
            elif row.values[i] != 0:
                key, kind = row.keys[i], NUMERIC if row.keys[i] == row.fields[i] else VALUED
            else:
                continue
            place = place_of(self.places, self.mask, code_of(key, kind >= CATEGORICAL))
            if not place.code:
                added[key, kind >= CATEGORICAL] = key, kind
            elif kind == SET:
                table[place.slot, 1] = SET
        if self.count + len(added) > MAX_FEATURES:
            raise BadRow(
                f"a tree takes at most {MAX_FEATURES:,} features, and this row makes "
                f"{self.count + len(added):,}; pass ids as categories, or use a linear model"
            )
        return np.vstack([table, np.array(list(added.values()), np.uint32).reshape(-1, 2)])

    cdef int adopt(self, object table) except -1:
        for key in table[self.count:, 0].tolist():
            if key in self.met:
                self.facts.setdefault("names", {})[str(key)] = self.met[key]
        self.arrays["table"] = table
        self.bind()
        return 0
