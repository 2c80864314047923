"""One file for each dependency format."""
