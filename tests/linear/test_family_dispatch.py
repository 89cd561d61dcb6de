import os
import subprocess
import sys

SCRIPT = """
import hashlib, numpy as np, streamcore as sc
X = np.random.default_rng(0).normal(size=(300, 37))
for model in (
    sc.linear.SoftmaxRegression(8),
    sc.linear.LinearSVM(bits=8),
    sc.linear.LinearSVM("ogd", 8, average=True),
    sc.linear.PassiveAggressiveClassifier(bits=8),
    sc.linear.LogisticRegression("adam", 8),
    sc.linear.LogisticRegression("rmsprop", 8),
    sc.factorization.FMClassifier(bits=8),
    sc.factorization.FFMClassifier(5, bits=8),
):
    model.learn_many(X, X[:, 0] > 0 if model.two_classes else X[:, :6].argmax(axis=1))
    print(hashlib.sha256(model.predict_proba_many(X).tobytes()).hexdigest())
"""


def test_the_instruction_set_changes_no_bit():
    usual = {name: value for name, value in os.environ.items() if name != "STREAMCORE_NO_AVX2"}
    with_avx2, without = (
        subprocess.check_output([sys.executable, "-c", SCRIPT], env=usual | extra)
        for extra in ({}, {"STREAMCORE_NO_AVX2": "1"})
    )
    assert with_avx2 == without
