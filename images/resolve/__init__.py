"""From a cell to its lock."""
