"""The thread count of ensembles."""

from _streamcore.ensemble.members import Members
from streamcore.errors import check_number
from streamcore.models.base import Model


class Threaded(Model):
    """A model whose learner runs its members side by side in batches and replay."""

    @property
    def threads(self) -> int | None:
        """None for one a core. It changes no result, so it is neither saved nor copied."""
        assert isinstance(self._learner, Members)
        return self._learner.threads or None

    @threads.setter
    def threads(self, count: int | None) -> None:
        self.use_threads(count)

    def use_threads(self, count: int | None) -> None:
        assert isinstance(self._learner, Members)
        if count is not None:
            check_number("threads", count, at_least=1, at_most=256, whole=True)
        self._learner.threads = count or 0
