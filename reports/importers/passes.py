"""Forward, backward and total times, as the logs of several frameworks print them."""

import re

from .reading import Series

NUMBER = r"(-?\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
# One name for each network, so that its logs from several frameworks share a table.
NETWORKS = {"alexnet": "alexnet", "overfeat": "overfeat", "vgga": "vgg_a", "vggmodela": "vgg_a"}
PASSES = ("forward", "backward", "total")


def _network(name: str) -> str:
    plain = re.sub(r"\[fast\]|[\W_]", "", name.lower())
    return NETWORKS.get(plain, plain if plain == "googlenet" else name)


def pass_times(name: str, text: str, labels: tuple[str, str, str], **settings: str) -> list[Series]:
    return [
        Series(_network(name), metric, "ms", list(map(float, found)), settings=settings)
        for metric, label in zip(PASSES, labels, strict=True)
        if (found := re.findall(rf"{label}:\s+{NUMBER}", text))
    ]
