"""Tune and compare models by cross-validation."""
