"""What a model has learned, by column, by value and for one row. See `streamcore.explain`."""
