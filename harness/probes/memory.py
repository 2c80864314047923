"""Peak memory of the worker, and a heap layout that differs in every round."""

import contextlib
import random
import resource
from typing import Any, Dict, Iterator, List


def _sizes() -> Dict[str, int]:
    with open("/proc/self/status", encoding="utf-8") as status:
        return {line.split(":")[0]: int(line.split()[1]) * 1024 for line in status if line.endswith(" kB\n")}


def mapped() -> int:
    """The resident bytes of mapped files."""
    return _sizes().get("RssFile", 0)


def held() -> int:
    """The resident bytes without mapped files."""
    sizes = _sizes()
    return sizes["VmRSS"] - sizes.get("RssFile", 0)


def reset_peak() -> None:
    with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w", encoding="utf-8") as counters:
        counters.write("5")


class Peak:
    """The most memory held so far, without mapped files.

    How much of a library is resident depends on how its file came into the page cache, which differs by megabytes
    between two installations of it. getrusage would not do either: it inherits the host process's figure.
    """

    def __init__(self, left_behind: int = 0) -> None:
        """`left_behind` is what earlier benchmarks in this process still hold. It does not count."""
        self.earlier, self.left_behind = 0, left_behind

    def read(self) -> int:
        sizes = _sizes()
        return max(self.earlier, sizes.get("VmHWM", sizes["VmRSS"]) - sizes.get("RssFile", 0) - self.left_behind)

    def with_children(self) -> int:
        """A child's figure starts at its parent's size, so it counts only if it is clearly beyond that."""
        own, child = self.read(), of_children()
        return own + (child if child > 1.1 * (own + self.left_behind + mapped()) else 0)

    @contextlib.contextmanager
    def ignoring(self) -> Iterator[None]:
        """Leave the harness's own work out of the peak."""
        self.earlier = self.read()
        yield
        reset_peak()


def of_children() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def shuffle_heap(seed: int) -> List[Any]:
    """Blocks of random sizes, to be kept alive.

    Without them the same installation puts its arrays at the same alignment every time, and one installation is
    then faster than its twin in every round. With them, alignment is noise that the rounds average out.
    """
    generator = random.Random(seed)
    blocks: List[Any] = [bytes(generator.randrange(1, 480)) for _ in range(generator.randrange(400))]
    # Numbers come from smaller pools than bytes objects do. How full the last such pool is changes the speed of
    # arithmetic by several percent.
    blocks += [number + 0.5 for number in range(generator.randrange(2048))]
    blocks += [object() for _ in range(generator.randrange(2048))]
    return blocks + [bytearray(generator.randrange(512, 8192)) for _ in range(generator.randrange(8, 24))]


def available() -> int:
    """What the machine and our control group could still give, in bytes."""
    with open("/proc/meminfo", encoding="utf-8") as lines:
        limits = [int(line.split()[1]) * 1024 for line in lines if line.startswith("MemAvailable:")]
    for path in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError), open(path, encoding="utf-8") as limit:
            limits.append(int(limit.read()))
    return min(limits)
