"""One module for each job of the back office."""
