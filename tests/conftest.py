import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

SHARED = Path(os.environ.get("STREAMCORE_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is kept beside the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data sets are not here")
    return SHARED / "data"
