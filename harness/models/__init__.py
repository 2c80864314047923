"""Networks as data, and what the frameworks share in running them."""
