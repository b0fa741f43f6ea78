"""All that serves users' own metric functions and scorers."""
