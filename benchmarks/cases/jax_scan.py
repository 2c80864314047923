"""jax-ml/jax 36799: a long scan of tiny matrix products on the CPU."""

import jax
import numpy

jax.config.update("jax_enable_x64", True)
MIX = numpy.random.RandomState(0).uniform(-0.3, 0.3, (3, 3))
NUDGES = jax.numpy.linspace(0, 1, 4000)


def advance(covariance, nudge):
    covariance = MIX @ covariance @ MIX.T + nudge
    return covariance, covariance[0, 0]


filtered = jax.jit(lambda nudges: jax.lax.scan(advance, jax.numpy.ones((3, 3)), nudges)[1])


def time_filter():
    return filtered(NUDGES)
