"""`bisect`, `blame` and `explain`."""
