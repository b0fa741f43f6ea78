"""The public entry points that compare, evaluate and rank models."""
