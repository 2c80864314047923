"""From a lock to an environment in which the harness runs."""
