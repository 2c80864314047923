"""`watch`: the history of nights, and what is new in it."""
