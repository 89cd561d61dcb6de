"""From text, Arrow columns and dicts to batches, through one encoding of cells."""
