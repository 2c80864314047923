"""What a test reads from `benchmark.stats`, under pytest-benchmark's names."""

import statistics
from typing import Any, Dict, List


def _quantile(ordered: List[float], share: float) -> float:
    place = min(max(share * len(ordered) - 0.5, 0), len(ordered) - 1)
    below = int(place)
    above = min(below + 1, len(ordered) - 1)
    return ordered[below] + (place - below) * (ordered[above] - ordered[below])


class Stats(Dict[str, Any]):
    """The figures of some calls, by key or by attribute."""

    def __init__(self, times: List[float]) -> None:
        ordered, mean, stddev = sorted(times), statistics.mean(times), statistics.stdev(times)
        q1, q3 = _quantile(ordered, 0.25), _quantile(ordered, 0.75)
        within = [each for each in ordered if q1 - 1.5 * (q3 - q1) <= each <= q3 + 1.5 * (q3 - q1)]
        by_stddev, by_iqr = sum(abs(each - mean) > stddev for each in times), len(times) - len(within)
        super().__init__(min=ordered[0], max=ordered[-1], mean=mean, median=statistics.median(times), stddev=stddev)
        self.update(total=sum(times), rounds=len(times), ops=1 / mean if mean else 0)
        self.update(q1=q1, q3=q3, iqr=q3 - q1, ld15iqr=within[0], hd15iqr=within[-1])
        self.update(stddev_outliers=by_stddev, iqr_outliers=by_iqr, outliers="{};{}".format(by_stddev, by_iqr))
        self.fields = tuple(self)
        self.update(data=times, sorted_data=ordered, iterations=1)
        vars(self).update(self)

    def as_dict(self) -> Dict[str, Any]:
        return {name: self[name] for name in self.fields}


class Metadata(Dict[str, Any]):
    """The figures together with the benchmark's names and options, by key or by attribute."""

    def __init__(self, fixture: Any, options: Dict[str, Any], times: List[float]) -> None:
        self.stats = Stats(times)
        names = ("group", "name", "fullname", "params", "param", "extra_info")
        self._about = {name: getattr(fixture, name) for name in names}
        super().__init__(self.stats, stats=self.stats, options=options, has_error=False, **self._about)
        vars(self).update(self)

    def as_dict(
        self, include_data: bool = True, flat: bool = False, stats: bool = True, cprofile: Any = None
    ) -> Dict[str, Any]:
        options = {name: getattr(value, "__name__", value) for name, value in self["options"].items()}
        whole = dict(self._about, options=options)
        figures = dict(self.stats.as_dict(), iterations=1)
        if include_data:
            figures["data"] = self["data"]
        if stats:
            whole.update(figures if flat else {"stats": figures})
        return whole
