"""A learner written in Python, behind the compiled contract.

Its rows come from an encoder with `raw_rows`, so each holds a pickled dict of the row's cells.
They are made in this process: a model with this learner cannot be named in a model file.
"""

from _streamcore.core.batch cimport Row
from _streamcore.core.learner cimport MAX_OUTPUTS, Learner

import pickle


cdef class PythonLearner(Learner):
    """`predict(x)` returns a list of outputs, and `learn(x, y, weight)` takes a class's number."""

    cdef object predict_dict, learn_dict

    def __init__(self, predict, learn):
        self.predict_dict, self.learn_dict, self.reads_fields = predict, learn, False

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        with gil:
            write_outputs(self, unpacked(row), out)
        return 0

    cdef int learn(self, const Row* row, double y, double weight, double* out) except -1 nogil:
        with gil:
            x = unpacked(row)
            write_outputs(self, x, out)
            self.learn_dict(x, y, weight)
        return 0


cdef object unpacked(const Row* row):
    return pickle.loads((<const char*> row.keys)[:4 * row.size])


cdef int write_outputs(PythonLearner self, object x, double* out) except -1:
    outputs = self.predict_dict(x)
    self.outputs = min(len(outputs), MAX_OUTPUTS)
    for i in range(self.outputs):
        out[i] = outputs[i]
    return 0
