"""Running statistics and stochastic approximation."""

from streamcore.stats.moments import Covariance, Moments
from streamcore.stats.roots import RobbinsMonro

__all__ = ["Covariance", "Moments", "RobbinsMonro"]
