"""Scorers: from a name or a callable, and a fitted model, to a prepared metric."""
