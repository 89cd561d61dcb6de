"""What each column of a table means, how that is inferred, and how readers apply it."""
