"""`python -m bumpbench`."""

from .main import main

main()
