"""Run with a cell's Python: every small model's losses and first gradients, into the named file."""

import sys
from pathlib import Path

import numpy

sys.path.insert(0, str(Path(__file__).parent.parent.parent))

from harness.workloads import MODEL, MODELS, load, training
from harness.workloads.placement import placed


def flat(gradient):
    return (gradient.asnumpy() if hasattr(gradient, "asnumpy") else numpy.asarray(gradient)).ravel()


found = {}
for name in MODELS:
    workload = load({"target": name, "params": {"device": "cpu"}})
    found[name + ".losses"] = [workload.output(workload.call()) for _ in range(8)]
    params = {key: parameter.default for key, parameter in MODEL.items()}
    params.update(framework=workload.settings["framework"], device="cpu")
    (model,) = training.replicas_of(name, placed(params, bool))
    model.backward(model.forward())
    found[name + ".gradients"] = numpy.concatenate([flat(parameter.grad) for parameter in model.parameters])
numpy.savez(sys.argv[1], **found)
