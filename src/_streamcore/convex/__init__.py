"""Online convex optimization: domains, update rules, and the game loop."""
