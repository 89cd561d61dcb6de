import gzip

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

import streamcore as sc
from _streamcore.reading.encoder import Kind
from streamcore.schema.plan import ColumnPlan, Plan
from streamcore.sources.base import ReadOptions
from streamcore.sources.files import open_file
from streamcore.sources.pipeline import read_batches

VW_FILES = [
    *("0002.vw.gz", "chain_hash_text_test.vw", "houses.vw", "labeled-unlabeled-mix.vw"),
    *("long_line.vw.gz", "multi_namespace.vw", "poisson.vw", "rcv1_small.vw.gz"),
    *("single_empty_lines.vw", "tagged_data.vw", "xxor.vw"),
]


def parsed(path):
    """Each row's info and values."""
    source = open_file(str(path), ReadOptions())
    for batch in read_batches(source, Plan(None, [ColumnPlan("label", Kind.NUMBER_LABEL)])):
        assert not batch.rejections
        starts, _, _, values = batch.entries()
        yield from zip(batch.info, np.split(values, starts[1:-1]), strict=False)
    source.close()


@pytest.mark.parametrize("name", VW_FILES)
def test_rows_labels_weights_and_values_are_those_that_vw_reads(data, name):
    vw = pytest.importorskip("vowpalwabbit").Workspace(quiet=True, noconstant=True)
    path = data / "vw" / name
    content = (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()).decode()
    lines = [line for line in content.split("\n") if line.strip()]
    for line, (info, values) in zip(lines, parsed(path), strict=True):
        example = vw.parse(line)
        label = example.get_simplelabel_label()
        theirs = [
            np.nan if label > 1e38 else label,
            example.get_simplelabel_weight(),
            example.get_simplelabel_initial(),
        ]
        np.testing.assert_allclose([info["label"], info["weight"], info["offset"]], theirs, 1e-6)
        expected = sorted(value for _, value in example.iter_features())
        np.testing.assert_allclose(sorted(values[values != 0]), expected, 1e-5)
        vw.finish_example(example)
    assert sc.replay(path).rows == len(lines)


def test_a_vw_line_and_a_dict_are_the_same_row(write):
    model = sc.linear.LogisticRegression(bits=12, cross="user:ad")
    x = {"price": 0.5, "colour": "red", "user": {"age": 6.0, "land": "de"}, "ad": ["a7", "007"]}
    model.learn_one(x, True, 2)
    log = write("log.txt", "1 2 'tag | price:.5 colour:red |user age:6 land:de |ad a7 007\n")
    assert sc.replay(log, bits=12, cross="user:ad").model.weights.tolist() == model.weights.tolist()


def test_a_namespaces_scale_multiplies_its_values(write):
    ((_, values),) = parsed(write("log.vw", "1 |a:2 x y:3 |b z\r\n"))
    assert values.tolist() == [2, 6, 1]


def test_libsvm_gives_the_same_model_as_its_matrix(data):
    X, y = load_svmlight_file(data / "a9a.libsvm.gz", zero_based=True)
    model = sc.linear.LogisticRegression(bits=8)
    model.learn_many(X, y)
    assert sc.replay(data / "a9a.libsvm.gz", bits=8).model == model


def test_libsvm_comments_and_query_ids_are_passed_over(write):
    rows = list(parsed(write("log.txt", "# made today\n1 qid:3 4:0.5 7:2 # best\n\n 2:1\n")))
    assert [values.tolist() for _, values in rows] == [[0.5, 2], [1]]
    assert np.isnan(rows[1][0]["label"])


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("log.vw", "1 -2 | a", "a weight cannot be negative"),
        ("log.vw", "1 | a:inf", "'inf' is infinite"),
        ("log.vw", "1 a b", "no | before"),
        ("log.vw", "1 |a:big x", "scale that is not a number"),
        ("log.libsvm", "1 3:x", "'3:x' has no number"),
        ("log.libsvm", "1 x:3", "'x' is not an index"),
        ("log.libsvm", "1 3:1 4", "'4' is not index:value"),
    ],
)
def test_a_bad_line_is_named(write, name, line, message):
    good = "-1 | a" if name == "log.vw" else "-1 1:1"
    with pytest.raises(sc.InputError, match="line 2") as caught:
        sc.replay(write(name, f"{good}\n{line}\n"))
    assert message in str(caught.value)


def test_comment_lines_do_not_shorten_a_libsvm_files_head(write):
    rows = "".join(f"{int(i == 1500)} {i % 7}:1\n" for i in range(2000))
    plain = sc.replay(write("plain.svm", rows))
    assert sc.replay(write("noted.svm", "# a note\n" * 1200 + rows)).model == plain.model
