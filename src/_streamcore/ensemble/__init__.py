"""Learners that hold learners."""
