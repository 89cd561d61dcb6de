# The optimizers. Each is a cell, which holds one coordinate's state and starts as zeros, and two
# inline functions of it. stepping.pxd specialises one loop for all of them.

from libc.math cimport copysign, exp, fabs, sqrt


# How much of a moving average is kept at each step: β₁ and β₂ for Adam, ρ for RMSProp.
cdef struct Memory:
    double gradients
    double squares


# The same for every coordinate of one row.
cdef struct Step:
    double rate     # η of this row; α for FTRL
    double beta     # added to the root of the accumulator: β for FTRL, ε for the others
    double l1
    double l2
    double scale    # OGD: the product of the shrink factors 1 - ηλ so far
    double elapsed  # AdaGrad: the sum of the rates so far


# Online gradient descent (Zinkevich 2003). The weight is scale × v, so L2 shrinks all at once.
cdef struct OGDCell:
    double v


# AdaGrad (Duchi, Hazan and Singer 2011).
cdef struct AdaGradCell:
    double w
    double squares


# AdaGrad with L2. A step multiplies every weight by exp(-λ × its own rate); that rate changes
# only when the coordinate is touched, so the steps in between are made up for in one go.
cdef struct DecayingCell:
    double w
    double squares
    double touched_at


# FTRL-Proximal (McMahan et al. 2013, Algorithm 1), keeping √n instead of n.
cdef struct FTRLCell:
    double z
    double root_n


# RMSProp (Tieleman and Hinton 2012). Here and in Adam, an average moves only on the rows that
# have its feature.
cdef struct RMSPropCell:
    double w
    double squares


# Adam (Kingma and Ba 2015, Algorithm 1), with a step count t per coordinate.
cdef struct AdamCell:
    double w
    double m
    double v
    double m_mass  # 1 - β₁^t
    double v_mass  # 1 - β₂^t


ctypedef fused Cell:
    OGDCell
    AdaGradCell
    DecayingCell
    FTRLCell
    RMSPropCell
    AdamCell


cdef inline double weight_of(const Cell* cell, const Step* step) noexcept nogil:
    cdef double idle
    if Cell is OGDCell:
        return step.scale * cell.v
    elif Cell is DecayingCell:
        idle = step.elapsed - cell.touched_at
        return cell.w * exp(-step.l2 * idle / (sqrt(cell.squares) + step.beta))
    elif Cell is FTRLCell:
        return copysign(max(fabs(cell.z) - step.l1, 0.0), -cell.z) / (
            (step.beta + cell.root_n) * (1 / step.rate) + step.l2
        )
    else:
        return cell.w


cdef inline void descend(Cell* cell, double w, double g, const Step* step,
                         Memory keep) noexcept nogil:
    """Take one step from the weight w along the gradient g."""
    cdef double root_n
    if Cell is OGDCell:
        cell.v -= g * (step.rate / step.scale)
    elif Cell is FTRLCell:
        root_n = sqrt(cell.root_n * cell.root_n + g * g)
        cell.z += g - (root_n - cell.root_n) * (1 / step.rate) * w
        cell.root_n = root_n
    elif Cell is RMSPropCell:
        cell.squares += (1 - keep.squares) * (g * g - cell.squares)
        cell.w = w - step.rate * g / (sqrt(cell.squares) + step.beta)
    elif Cell is AdamCell:
        cell.m += (1 - keep.gradients) * (g - cell.m)
        cell.v += (1 - keep.squares) * (g * g - cell.v)
        cell.m_mass += (1 - keep.gradients) * (1 - cell.m_mass)
        cell.v_mass += (1 - keep.squares) * (1 - cell.v_mass)
        cell.w = w - step.rate * cell.m / (cell.m_mass * (sqrt(cell.v / cell.v_mass) + step.beta))
    else:
        cell.squares += g * g
        cell.w = w - step.rate * g / (sqrt(cell.squares) + step.beta)
        if Cell is DecayingCell:
            cell.touched_at = step.elapsed  # From before this row, whose decay is still due.
