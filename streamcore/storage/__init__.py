"""Parameters, state, and the files that hold them."""
