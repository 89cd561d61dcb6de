"""Kernels for finished models: compact tables, and samples of rows to judge them on."""
