"""The order of the layers that images share."""

from bumpbench.images.backends.docker.layers import plan_layers


def test_the_largest_variant_lies_lowest_and_the_smallest_last():
    sizes = {"base": 1, "cuda1": 100, "cuda2": 100, "dnn1": 60, "dnn2": 60, "nccl1": 9, "nccl2": 9}
    cells = {
        a + b + c: frozenset(["base", f"nccl{a}", f"dnn{b}", f"cuda{c}"]) for a in "12" for b in "12" for c in "12"
    }
    for name, layers in plan_layers(cells, sizes).items():
        assert layers == [{"base"}, {f"cuda{name[2]}"}, {f"dnn{name[1]}"}, {f"nccl{name[0]}"}]
