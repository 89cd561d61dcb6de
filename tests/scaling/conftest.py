import pytest

from streamcore.evaluation.options import Options
from streamcore.scaling.cluster import connected


@pytest.fixture(scope="package")
def client():
    """A scheduler and two worker processes on 127.0.0.1, as --workers 2 starts them."""
    with connected(Options(workers=2)) as client:
        yield client


@pytest.fixture(scope="package")
def log(tmp_path_factory, clicks):
    path = tmp_path_factory.mktemp("scaling") / "clicks.csv"
    clicks.drop(columns=["clicked_at"]).to_csv(path, index=False)
    return path
