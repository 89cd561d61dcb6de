from _streamcore.core.state import Stateful

class PendingRows(Stateful):
    most_bytes: int
    def __init__(self, most_bytes: int) -> None: ...
