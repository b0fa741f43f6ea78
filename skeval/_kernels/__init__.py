"""Metrics as functions of how often each row is counted."""
