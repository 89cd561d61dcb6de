"""Replay and prediction over whole logs. `streamcore.replay` and its kin live here."""

from streamcore.evaluation.history import History

__all__ = ["History"]
