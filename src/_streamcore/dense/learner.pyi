from _streamcore.core.learner import Learner
from _streamcore.dense.coordinates import Coordinates

class CoordinateLearner(Learner):
    coordinates: Coordinates

class DenseLearner(CoordinateLearner): ...
