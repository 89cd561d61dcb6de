"""Files, frames and iterables as streams of batches."""
