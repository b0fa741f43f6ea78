"""Cross-validation: splits, metadata routing, fitting on folds, and the cache."""
