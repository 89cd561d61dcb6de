"""The gate that keeps speed from eroding, by instruction counts. docs/releasing.md explains it."""
