import pytest

import streamcore as sc

MODELS = {
    name: cls(**{"bits": 8} if "bits" in cls.parameter_names() else {})
    for name, cls in sc.registry.entries("MODELS")
}
MODELS["pipeline"] = sc.compose.pipeline(sc.compose.StandardScaler(), sc.linear.OnlineNewtonStep())


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param].clone()
