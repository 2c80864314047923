"""bumpbench: what a version change does to your speed, and why."""
