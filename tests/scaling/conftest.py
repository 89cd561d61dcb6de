import pytest

from streamcore.evaluation.options import Options
from streamcore.scaling.cluster import connected


@pytest.fixture(scope="session")
def client():
    """A scheduler and two worker processes on 127.0.0.1, as --workers 2 starts them."""
    with connected(Options(workers=2)) as client:
        yield client


@pytest.fixture(scope="session")
def table(clicks):
    return clicks.drop(columns=["sold_at", "request_id"])


@pytest.fixture(scope="session")
def log(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("scaling") / "clicks.csv"
    table.to_csv(path, index=False)
    return path
