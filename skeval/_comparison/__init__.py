"""Compare and evaluate models, and report the results."""
