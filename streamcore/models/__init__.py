"""What all models share: their methods, their labels, and the batches that they take."""
