"""What a built-in model and the harness's loop add to a hand-written training loop. docs/suite.md has the figures.

The small models are the worst case, since their steps are the shortest: nox -s overhead
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MATRIX = """
python = "3.11"
matrix.framework = [{ chainer = "7.8.1" }, { torch = "2.13.0" }, { mxnet = "1.9.1" }]
benchmark.use = "mlp"
"""
PAIRS, TURN_SECONDS = 400, 0.01


def chainer_steps(model):
    import chainer.functions as F

    w, x, labels = model.parameters, model.inputs, model.labels

    def mlp():
        return F.linear(F.relu(F.linear(F.relu(F.linear(x, w[0], w[1])), w[2], w[3])), w[4], w[5])

    def alexnet():
        h = F.max_pooling_2d(F.relu(F.convolution_2d(x, w[0], w[1], 4, 2)), 3, 2, cover_all=False)
        h = F.max_pooling_2d(F.relu(F.convolution_2d(h, w[2], w[3], 1, 2)), 3, 2, cover_all=False)
        for n in (4, 6, 8):
            h = F.relu(F.convolution_2d(h, w[n], w[n + 1], 1, 1))
        h = F.reshape(F.max_pooling_2d(h, 3, 2, cover_all=False), (len(x), -1))
        return F.linear(F.relu(F.linear(F.relu(F.linear(h, w[10], w[11])), w[12], w[13])), w[14], w[15])

    def train(network, calls):
        for _ in range(calls):
            model.link.cleargrads()
            F.softmax_cross_entropy(network(), labels).backward()
            model.optimizer.update()

    return train, {"mlp": mlp, "alexnet": alexnet}


def torch_steps(model):
    import torch.nn.functional as F

    w, x, labels = model.parameters, model.inputs, model.labels

    def mlp():
        return F.linear(F.relu(F.linear(F.relu(F.linear(x, w[0], w[1])), w[2], w[3])), w[4], w[5])

    def alexnet():
        h = F.max_pool2d(F.relu(F.conv2d(x, w[0], w[1], 4, 2)), 3, 2)
        h = F.max_pool2d(F.relu(F.conv2d(h, w[2], w[3], 1, 2)), 3, 2)
        for n in (4, 6, 8):
            h = F.relu(F.conv2d(h, w[n], w[n + 1], 1, 1))
        h = F.max_pool2d(h, 3, 2).flatten(1)
        return F.linear(F.relu(F.linear(F.relu(F.linear(h, w[10], w[11])), w[12], w[13])), w[14], w[15])

    def train(network, calls):
        for _ in range(calls):
            model.optimizer.zero_grad()
            F.cross_entropy(network(), labels).backward()
            model.optimizer.step()

    return train, {"mlp": mlp, "alexnet": alexnet}


def mxnet_steps(model):
    from mxnet import autograd, nd

    w, x, labels = model.parameters, model.inputs, model.labels
    widths = [each.shape[0] for each in w]

    def head(h, n):
        h = nd.Activation(nd.FullyConnected(h, w[n], w[n + 1], num_hidden=widths[n]), act_type="relu")
        h = nd.Activation(nd.FullyConnected(h, w[n + 2], w[n + 3], num_hidden=widths[n + 2]), act_type="relu")
        return nd.FullyConnected(h, w[n + 4], w[n + 5], num_hidden=widths[n + 4])

    def alexnet():
        h = x
        for n, size, stride, pad in ((0, 11, 4, 2), (2, 5, 1, 2), (4, 3, 1, 1), (6, 3, 1, 1), (8, 3, 1, 1)):
            window = {"kernel": (size, size), "stride": (stride, stride), "pad": (pad, pad)}
            h = nd.Activation(nd.Convolution(h, w[n], w[n + 1], num_filter=widths[n], **window), act_type="relu")
            if n in (0, 2, 8):
                h = nd.Pooling(h, pool_type="max", kernel=(3, 3), stride=(2, 2))
        return head(nd.flatten(h), 10)

    def train(network, calls):
        for _ in range(calls):
            with autograd.record():
                loss = -nd.mean(nd.pick(nd.log_softmax(network()), labels))
            loss.backward()
            for each in w:
                nd.sgd_update(each, each.grad, lr=0.001, out=each)
        nd.waitall()

    return train, {"mlp": lambda: head(x, 0), "alexnet": alexnet}


def in_cell():
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from harness import devices, timing
    from harness.workloads import load

    for name in ("mlp", "alexnet"):
        workload = load({"target": name, "params": {"device": "cpu"}})
        framework, device = workload.settings["framework"], devices.in_use()
        # The very same weights, so that where they lie in memory is no difference between the two.
        train, networks = globals()[f"{framework}_steps"](workload.output.__self__)
        timing.turn(workload, device, 20)
        calls = max(1, round(TURN_SECONDS / timing.turn(workload, device, 1)[0]))
        pairs = []
        for number in range(PAIRS):
            ours = timing.turn(workload, device, calls)[0] if number % 2 else None
            start = time.perf_counter()
            train(networks[name], calls)
            by_hand = time.perf_counter() - start
            pairs.append((ours or timing.turn(workload, device, calls)[0], by_hand))
        step = statistics.median(by_hand for _, by_hand in pairs) / calls
        print(f"| {framework} | {name} | {step * 1e3:.2f} ms | {statistics.median(a / b for a, b in pairs) - 1:+.1%} |")


def main():
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as matrix:
        matrix.write(MATRIX)
        matrix.flush()
        command = [sys.executable, "-m", "bumpbench", "build", matrix.name, "--backend", "venv"]
        built = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print("| Framework | Small model | A step by hand | The built-in adds |\n|---|---|--:|--:|", flush=True)
    for line in (line for line in built.splitlines() if " ok " in line):
        python = Path(line.split()[-1], "bin/python")
        subprocess.run([python, __file__, "in-cell"], env={"OMP_NUM_THREADS": "1"}, check=True)


if __name__ == "__main__":
    in_cell() if sys.argv[1:] else main()
