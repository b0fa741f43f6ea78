"""Compare and evaluate fitted models on one test set."""
