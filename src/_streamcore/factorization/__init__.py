"""Kernels that learn pairs of features through shared factors."""
