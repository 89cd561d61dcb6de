from collections.abc import Sequence

from streamcore.evaluation.trainer import Trainer


class Bundle:
    apart = False
    trainers: list[Trainer]

    def learn(self, start: int, stop: int) -> None: ...
    def hand_back(self, trainer: Trainer) -> None: ...
    def come_apart(self) -> None: ...


def bundled(trainers: Sequence[Trainer]) -> list[Trainer | Bundle]:
    return list(trainers)
