from enum import IntEnum

class Criterion(IntEnum):
    INFORMATION = 0
    GINI = 1
    VARIANCE = 2
