"""Compiled kernels. Private: the public names are in `streamcore`."""
