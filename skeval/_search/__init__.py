"""The search over parameters: its candidates, the race, and the corrected score."""
