"""Online convex optimization, with feedback that comes late, out of order or never."""

from streamcore.convex.costs import Adversary, Costs, Functions, Linear, Quadratic, SquaredError
from streamcore.convex.domains import Ball, Box, ConvexDomain, Domain, L1Ball, Oracle, Simplex
from streamcore.convex.gradient import OGD, LazyProjection, MirrorDescent, RegularizedLeader
from streamcore.convex.leaders import FollowTheLeader, LazyLeader, PerturbedLeader
from streamcore.convex.player import Move, Player
from streamcore.convex.pool import Pool
from streamcore.convex.simulation import NEVER, Simulation, simulate

__all__ = [
    "NEVER",
    "OGD",
    "Adversary",
    "Ball",
    "Box",
    "ConvexDomain",
    "Costs",
    "Domain",
    "FollowTheLeader",
    "Functions",
    "L1Ball",
    "LazyLeader",
    "LazyProjection",
    "Linear",
    "MirrorDescent",
    "Move",
    "Oracle",
    "PerturbedLeader",
    "Player",
    "Pool",
    "Quadratic",
    "RegularizedLeader",
    "Simplex",
    "Simulation",
    "SquaredError",
    "simulate",
]
