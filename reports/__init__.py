"""Records to tables: Markdown, JSON and the terminal."""
