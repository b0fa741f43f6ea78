"""The result types, their wording and their rendering."""
