"""A report says each thing once, and in the same way wherever it is shown."""

import json
import random
from dataclasses import replace

import pytest
from support import GOLDEN

from bumpbench import api
from bumpbench.display import print_report
from bumpbench.reports.markdown import markdown
from bumpbench.reports.view.tables import Layout


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """100 benchmarks, of which the last is eleven times slower."""
    folder, chance = tmp_path_factory.mktemp("many"), random.Random(0)
    rows = [
        f"b{n},{side},{chance.gauss(10, 0.02) * (11 if side and n == 99 else 1)},ms"
        for n in range(100)
        for side in (0, 1)
        for _ in range(8)
    ]
    (folder / "t.csv").write_text("\n".join(["benchmark,v,value,unit", *rows]))
    report = api.load(folder / "t.csv")
    report.write(folder)
    return report, folder


def test_many_benchmarks_get_one_table_with_the_changes_first(many):
    text = (many[1] / "report.md").read_text()
    shown = text.partition("<details>")[0]
    assert "| b99 | 110 ms | 10.0 ms | 11× slower |" in shown and shown.count("| same |") == 14
    assert all(text.count(f"| b{n} |") == 1 for n in range(100))


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_a_caveat_stands_once(many, name):
    assert (many[1] / name).read_text().count("not measured in turns") == 1


def test_the_terminal_shows_a_screenful(many, capsys):
    print_report(many[0].layout)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 30 and lines[2].startswith("b99 is 11× slower")


@pytest.mark.parametrize("run", ["format-1", "format-1-mixed", "format-1-jobs"])
def test_one_figure_for_one_comparison(run, tmp_path, capsys):
    report = api.load(GOLDEN / run)
    report.write(tmp_path)
    print_report(report.layout)
    texts = [capsys.readouterr().out, *((tmp_path / name).read_text() for name in ("report.md", "report.html"))]
    speeds = [each for each in json.loads((tmp_path / "report.json").read_text())["comparisons"] if each["difference"]]
    assert speeds
    for each in speeds:
        assert all(each["difference"] in text for text in texts)
        if each["metric"] == "time" and each["difference"].endswith("%"):
            shown = float(each["difference"][:-1].replace("−", "-"))
            assert shown == pytest.approx(100 * each["cost_ratio"] - 100, abs=0.051)


def test_matching_outputs_are_mentioned():
    found = api.load(GOLDEN / "format-1-jobs").findings
    alike = replace(found, comparisons=tuple(replace(each, output="same") for each in found.comparisons))
    assert "The outputs match in all 2 comparisons." in markdown(Layout(alike))


@pytest.mark.parametrize(("link", "shown"), [("https://example.org/news", True), ("javascript:alert(1)", False)])
def test_a_package_that_changed_links_to_its_changelog(link, shown):
    found = api.load(GOLDEN / "format-1-jobs").findings
    cells = tuple(
        replace(cell, changelogs={"motor": link, "unchanged": "https://example.org/other"}) for cell in found.cells
    )
    text = markdown(Layout(replace(found, cells=cells)))
    assert (f"[motor]({link})" in text, "example.org/other" in text) == (shown, False)
