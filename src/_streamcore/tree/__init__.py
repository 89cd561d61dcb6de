"""Hoeffding trees on a pool of nodes."""
