"""Pull requests: a branch's dependency change, lock files, and the GitHub comment."""
