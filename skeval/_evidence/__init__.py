"""From kernels on a test set to intervals and tests: the one path that every entry point takes."""
