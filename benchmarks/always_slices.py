"""The bumpbench command, with every other round of a long call in slices and no verdict."""

import itertools

from bumpbench.main import main
from bumpbench.study.measure import slicing
from bumpbench.study.stats import method2

turns = itertools.cycle([True, False])
slicing._is_due = lambda *arguments: next(turns)
method2.FIRST_LOOK = 10**6
main()
