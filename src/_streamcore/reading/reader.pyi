from _streamcore.reading.encoder import Encoder

class Reader:
    def __init__(self, encoder: Encoder) -> None: ...
