from _streamcore.core.state import Stateful

MAX_BYTES: int

def most_rows(d: int) -> int: ...

class Window(Stateful):
    def __init__(self, d: int, reach: float) -> None: ...
