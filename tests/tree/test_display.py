import pandas as pd
import pytest

import streamcore as sc
from streamcore.tree import HoeffdingTreeClassifier

KINDS = ["news", "shop", "game"]
ROWS = [{"Site": KINDS[i % 3], "age": i % 100} for i in range(6000)]
LABELS = [x["Site"] == "shop" or (x["Site"] == "game" and x["age"] < 18) for x in ROWS]


def from_rows(rows):
    model = HoeffdingTreeClassifier()
    model.learn_many(rows, LABELS)
    return model


def replayed():
    return sc.replay(pd.DataFrame(ROWS).assign(y=LABELS), label="y", model="hoeffding-tree").model


@pytest.mark.parametrize(
    "make", [lambda: from_rows(ROWS), lambda: from_rows(pd.DataFrame(ROWS)), replayed]
)
def test_columns_keep_their_names_through_a_file(make, tmp_path):
    make().save(tmp_path / "tree.sc")
    model = sc.load(tmp_path / "tree.sc")
    for shown in model.to_text(categories=KINDS), model.to_graphviz(categories=KINDS):
        assert "Site = game" in shown
        assert "age <= 18" in shown
    assert "age" not in model.to_text(max_depth=1)


@pytest.mark.parametrize("data", [ROWS[:9], pd.DataFrame(ROWS), {"Site": KINDS}], ids=type)
def test_categories_are_named_from_data(data):
    model = from_rows(ROWS)
    assert model.to_text(categories=data) == model.to_text(categories=KINDS) != model.to_text()


def test_an_explanation_follows_the_row_to_its_prediction():
    model = from_rows(ROWS)
    explanation = model.explain_one({"Site": "game", "age": 7})
    assert explanation.steps[:2] == [("Site", "game", "Site = game"), ("age", 7, "age <= 18")]
    assert explanation.prediction is True
    assert "age > 18 or missing (it is missing)" in str(
        model.explain_one({"Site": "game", "age": None})
    )
    assert "Site is anything else (it is mail)" in str(model.explain_one({"Site": "mail"}))


def test_names_stay_text_in_graphviz():
    model = from_rows([{'a"];\n\\N&lt;': float(y)} for y in LABELS])
    assert r'0 [label="a\"];\\n\\\\N&amp;lt;"];' in model.to_graphviz()


def test_an_untrained_tree_prints():
    assert str(HoeffdingTreeClassifier()) == "no rows"
