"""Learners that give each feature a coordinate of its own, instead of a hashed slot."""
