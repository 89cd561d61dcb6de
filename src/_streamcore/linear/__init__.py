"""Linear models over a hashed table of weights."""
