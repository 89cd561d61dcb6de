from _streamcore.core.learner import Learner

class StandardisingLearner(Learner):
    def __init__(self, inner: Learner) -> None: ...
