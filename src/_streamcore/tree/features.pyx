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
        self.table = np.zeros((self.mask + 1, sizeof(Place)), np.uint8)
        self.places = <Place*> data_of(self.table)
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
        kinds = {(key, kind >= CATEGORICAL): kind for key, kind in self.arrays["table"].tolist()}
        filled = set()
        for i in range(row.size):
            key, field = row.keys[i], row.fields[i]
            if not is_number(self, row, i):
                known = kinds.get((field, True), CATEGORICAL)
                kinds[field, True] = SET if field in filled else known
                filled.add(field)
            elif row.values[i] != 0:
                kinds.setdefault((key, False), NUMERIC if key == field else VALUED)
        if len(kinds) > MAX_FEATURES:
            raise BadRow(
                f"a tree takes at most {MAX_FEATURES:,} features, and this row makes "
                f"{len(kinds):,}; pass ids as categories, or use a linear model"
            )
        return np.array([(key, kind) for (key, _), kind in kinds.items()], np.uint32).reshape(-1, 2)

    cdef int adopt(self, object table) except -1:
        for key in table[self.count:, 0].tolist():
            if key in self.met:
                self.facts.setdefault("names", {})[str(key)] = self.met[key]
        self.arrays["table"] = table
        self.bind()
        return 0
