"""NumPy, whose arrays the microbenchmarks use on the CPU."""

import numpy

from .interface import Framework

FRAMEWORK = Framework(array_module=numpy)
