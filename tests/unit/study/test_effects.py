"""Changes along the axes that are not compared."""

import json
import math
import random

import pytest
from support import GOLDEN

from bumpbench import api
from bumpbench.study.results.effects import in_version_order
from bumpbench.study.stats.unpaired import judge_drifting


@pytest.fixture
def load(tmp_path):
    def load(costs, axis="cuda", repeats=1):
        """`costs` has the old and the new one for each value of the axis."""
        rows = [
            f"a,{value},{side},{cost + repeat / 1000},ms"
            for value, pair in costs.items()
            for side, cost in zip(("old", "new"), pair, strict=True)
            for repeat in range(repeats)
        ]
        (tmp_path / "t.csv").write_text("\n".join([f"benchmark,{axis},libs,value,unit", *rows]))
        return api.load(tmp_path / "t.csv")

    return load


def test_imported_neighbours_get_plain_ratios_and_the_largest_leads(load, tmp_path):
    report = load({"10.0": (12, 12.1), "9.2": (10, 10.5), "9.0": (10, 10.4)})
    report.write(tmp_path / "out")
    effects = json.loads((tmp_path / "out/report.json").read_text())["effects"]
    found = [
        (e["before"], e["after"], e["cost_ratio"], e["low"], e["verdict"])
        for e in effects
        if e["where"]["libs"] == "old"
    ]
    assert found == [("9.0", "9.2", 1, None, "inconclusive"), ("9.2", "10.0", pytest.approx(1.2), None, "inconclusive")]
    assert report.conclusion.startswith("a is slower from cuda 9.2 to 10.0, with libs old: +20.0% time. Single")


def test_a_change_that_needs_one_value_of_another_axis(load):
    report = load({"11": (10, 10), "12": (10, 110), "13": (10, 10)}, repeats=5)
    assert "a (cuda 12) is 11× slower with libs new" in report.conclusion
    assert "That occurs only with cuda 12." in report.conclusion
    assert "only with" not in load({"11": (10, 30), "12": (10, 30)}, repeats=5).conclusion


def test_more_work_taking_longer_does_not_lead(load):
    report = load({"10": (1, 1.5), "1000": (100, 150)}, axis="size")
    assert len(report.findings.effects) == 2 and "from size" not in report.conclusion


def test_a_run_gets_intervals():
    effects = api.load(GOLDEN / "format-1-jobs").findings.effects
    assert [(each.axis, each.before, each.after, each.plain) for each in effects] == [("env.ROW", "a", "b", False)] * 2
    assert all(each.verdict not in ("slower", "faster") for each in effects)  # the rows do the same


def test_version_order():
    assert in_version_order(["cuDNN 7.10", "cuDNN 7.9"]) == ["cuDNN 7.9", "cuDNN 7.10"]
    assert in_version_order(["V100", "A100"]) == ["V100", "A100"]


def verdicts(change, trials=1000):
    """Two cells, one after the other, on a machine whose speed wanders by 3% and stays for some ten rounds."""
    chance = random.Random(0)
    for _ in range(trials):
        level, costs = chance.gauss(0, 0.03), []
        for _ in range(16):
            level = 0.9 * level + chance.gauss(0, 0.03 * math.sqrt(1 - 0.9**2))
            costs.append(level + chance.gauss(0, 0.005))
        old, new = costs[:8], [cost + math.log(change) for cost in costs[8:]]
        yield judge_drifting(old, new, math.exp((sum(new) - sum(old)) / 8), 0.02, 0.005).verdict


def test_drift_between_cells_raises_few_false_alarms_and_a_real_change_is_found():
    assert sum(verdict in ("slower", "faster") for verdict in verdicts(1)) <= 10
    assert sum(verdict == "slower" for verdict in verdicts(1.2)) >= 900
