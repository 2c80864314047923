"""Findings as sentences and tables, which Markdown, HTML and the terminal then draw."""
