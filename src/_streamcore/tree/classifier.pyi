from _streamcore.tree.hoeffding import Tree

class ClassTree(Tree):
    def __init__(self, growth: dict[str, float], max_bytes: int) -> None: ...
