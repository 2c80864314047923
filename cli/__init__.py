"""bumpbench: what a version change does to your speed, and why."""

from . import aliases

aliases.install()
