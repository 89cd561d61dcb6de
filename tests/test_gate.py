import pytest

from streamcore import registry

# A wheel is tested without the checkout's bench/ on the path.
pytest.importorskip("bench.gate")

from bench.gate.cases import kernel_cases
from bench.gate.counting import by_object
from bench.gate.verdict import objections

RECORDED = {"tree": 10_000_000, "tree (in all)": 12_000_000, "tiny": 100}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"tree": 10_100_000, "tree (in all)": 13_000_000, "tiny": 300}, []),
        ({"tree": 12_000_000}, ["tree is slower"]),
        ({"tree (in all)": 20_000_000}, ["tree (in all) is slower"]),
        ({"tree": 8_000_000}, ["tree is faster"]),
        ({"forest": 1, "forest (in all)": 2}, ["forest is new"]),
    ],
)
def test_only_real_changes_are_objected_to(changes, expected):
    assert [line.split(":")[0] for line in objections(RECORDED, RECORDED | changes)] == expected


def test_a_case_cannot_vanish_unseen():
    assert list(objections(RECORDED, {"tiny": 100})) == ["tree is gone"]


def test_a_call_is_charged_to_the_object_that_runs_it():
    profile = "ob=a.so\nfn=f\n0 5\ncob=b.so\ncfn=g\ncalls=2 0\n0 70\n0 1\nob=b.so\nfn=g\n0 70\n"
    assert by_object(profile) == {"a.so": 6, "b.so": 70}


def test_every_registered_model_has_a_case():
    counted = {name.split(":")[0] for name, _ in kernel_cases(20)}
    assert counted >= {name for name, _ in registry.entries("MODELS")}
