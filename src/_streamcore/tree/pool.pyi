from _streamcore.core.state import Stateful

class Pool(Stateful):
    def check(self) -> None: ...
