"""User input to clean arrays, once, at the boundary."""
