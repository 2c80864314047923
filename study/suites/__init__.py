"""From the passes over a project's tests to their comparisons. Nothing here measures."""
