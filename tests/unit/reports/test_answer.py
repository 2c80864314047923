"""The answer, the first line that says it, and what stands before a report's folds."""

import json
from dataclasses import replace

import pytest
from support.findings import SAME, SLOWER, TOO_FEW_ROUNDS, made

from bumpbench.display import print_report
from bumpbench.reports.files import read_findings, write_reports
from bumpbench.reports.markdown import for_github, markdown
from bumpbench.reports.merging import Study
from bumpbench.reports.view.conclusion import paragraph
from bumpbench.reports.view.tables import Layout
from bumpbench.study.model import SuiteCount
from bumpbench.study.results.accepted import accepting
from bumpbench.study.results.gate import exit_status
from bumpbench.study.stats.growth import Growth

FASTER = ("faster", 0.25, 0.2, 0.3)
# What to change in a comparison, which is otherwise SAME.
BY_CODE = {"basis": "code", "low": 0.3, "high": 4.0}
NOT_SLOWER = {"verdict": "inconclusive", "low": 0.9, "not_slower": True}


def run(*outcomes, names="abcdefghijklmnopqrstuvwxyz", late=None, **fields):
    """A benchmark for each outcome. `late` is the status of one more, on both sides."""
    benchmarks = {
        name: (["ok", "ok"], [SAME if isinstance(each, dict) else each])
        for name, each in zip(names, outcomes, strict=False)
    }
    found = made(["ok", "ok"], benchmarks | ({"late": ([late, late], [SAME])} if late else {}))
    comparisons = [
        replace(comparison, **each) if isinstance(each, dict) else comparison
        for comparison, each in zip(found.comparisons, outcomes, strict=True)
    ]
    cells = [replace(cell, packages={"sqlglot": f"2{n}.0"}) for n, cell in enumerate(found.cells)]
    return replace(found, comparisons=comparisons, cells=cells, **fields)


@pytest.mark.parametrize(
    ("found", "answer", "statuses", "line"),
    [
        (run(SAME, SAME), "no_slowdown", (0, 0, 0), "No slowdown beyond 2% in 2 benchmarks."),
        (
            run(SAME, ("inconclusive", 1.01, 0.95, 1.0712), *[SAME] * 8, exercised={"sqlglot": ("a", "b")}),
            "no_slowdown",
            (0, 0, 3),
            "No slowdown beyond 2% overall, or 8% in any of 10 benchmarks, 2 of which run sqlglot.",
        ),
        (
            run(BY_CODE, BY_CODE | {"low": None, "high": None}, NOT_SLOWER),
            "no_slowdown",
            (0, 0, 0),
            "No slowdown beyond 2% in 3 benchmarks.",
        ),
        (
            run(SAME, SAME, exercised={"pytest": ("a", "b"), "ruff": (), "sqlglot": ("a",), "zstd": ()}),
            "no_slowdown",
            (0, 0, 0),
            "No slowdown beyond 2% in 2 benchmarks that run sqlglot or pytest. zstd and ruff are not exercised.",
        ),
        (run(SAME, FASTER), "no_slowdown", (0, 0, 0), "No slowdown beyond 2% in 2 benchmarks. b is 4.0× faster."),
        (
            accepting(run(SLOWER, SAME), {"a": 2}),
            "no_slowdown",
            (0, 0, 0),
            "a is slower: +50.0% time, which is accepted. No other slowdown beyond 2%.",
        ),
        (
            run(BY_CODE, exercised={"black": (), "sqlglot": ()}),
            "not_exercised",
            (0, 0, 3),
            "The change is not exercised: no benchmark runs sqlglot or black.",
        ),
        (run(SAME, exercised={}), "no_slowdown", (0, 0, 0), "No slowdown beyond 2%."),
        (run(SLOWER, exercised={"sqlglot": ()}), "slower", (0, 1, 1), "a is slower: +50.0% time."),
        (
            run(BY_CODE, late="unreached", exercised={"sqlglot": ()}),
            "cannot_tell",
            (3, 3, 3),
            "Cannot tell: too little was measured for 1 of 2 comparisons. --budget 1m should settle it.",
        ),
        (
            run(("slower", 16, 15, 17), SLOWER, SLOWER, exercised={"sqlglot": ("a", "b")}),
            "slower",
            (0, 1, 1),
            "a is 16× slower with sqlglot 21.0. Slower too: 2 other benchmarks.",
        ),
        (
            run({"output": "differs"}, {"output": "differs"}, SLOWER),
            "differs",
            (0, 1, 1),
            "Computes something else: a, and 1 other benchmark. c is slower: +50.0% time.",
        ),
        (
            run(SAME, late="failed"),
            "cannot_tell",
            (3, 3, 3),
            "Cannot tell: late failed: it is failed. Mend it, or leave it out.",
        ),
        (
            run({"verdict": "inconclusive", "low": None, "high": None, "seconds_to_settle": 120}),
            "cannot_tell",
            (3, 3, 3),
            "Cannot tell: too little was measured for 1 of 1 comparison. --budget 7m should settle it.",
        ),
        (
            run({"growth": Growth("memory", 2048)}),
            "leaks",
            (0, 1, 1),
            "On the new side, a leaks about 2.0 KiB a call.",
        ),
        (
            run(tests=SuiteCount(300, 300, 0), exercised={"sqlglot": ()}),
            "not_exercised",
            (0, 0, 3),
            "The change is not exercised: no test runs sqlglot.",
        ),
        (
            run(tests=SuiteCount(300, 300, 0)),
            "not_exercised",
            (0, 0, 3),
            "The change is not exercised: no test runs code that changed.",
        ),
        (
            run(tests=SuiteCount(300, 100, 0), exercised={"sqlglot": ()}),
            "cannot_tell",
            (3, 3, 3),
            "Cannot tell: the budget ended before the tests were timed. --budget 1m should settle it.",
        ),
        (
            run(tests=SuiteCount(2, 2, 0, failing=("x", "y"))),
            "cannot_tell",
            (3, 3, 3),
            "Cannot tell: no test passes with the old versions. Install what the tests need, and measure again.",
        ),
        (
            run(SAME, SAME, tests=SuiteCount(300, 100, 40), exercised={"sqlglot": ("a", "b")}),
            "no_slowdown",
            (0, 0, 3),
            "No slowdown beyond 2% in 2 tests that run sqlglot.",
        ),
        (
            run(tests=SuiteCount(3, 3, 0, broken=("x", "y"))),
            "breaks_tests",
            (3, 1, 1),
            "The upgrade breaks 2 tests.",
        ),
        (
            run(SLOWER, tests=SuiteCount(3, 3, 1, broken=("x",))),
            "slower",
            (3, 1, 1),
            "a is slower: +50.0% time. The upgrade breaks 1 test.",
        ),
    ],
)
def test_the_answer_its_exit_statuses_and_its_first_line(found, answer, statuses, line, tmp_path, capsys):
    assert (exit_status(found, False), exit_status(found, True), exit_status(found, False, strict=True)) == statuses
    print_report(write_reports(Study(found, {}), tmp_path))
    report = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))
    assert (report["answer"], report["first_line"], report["conclusion"][: len(line)]) == (answer, line, line)
    assert line in capsys.readouterr().out.splitlines()
    assert f'<p class="conclusion">{line}</p>' in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f"**{line}" in body for body in for_github(read_findings(tmp_path)))


def test_a_suites_whole_and_its_files_are_not_counted_as_tests():
    found = run(("slower", 16, 15, 17), SLOWER, SLOWER, names=["test_a", "tests.py", "all tests"])
    scoped = [replace(c, scope=scope) for c, scope in zip(found.comparisons, ("test", "file", "suite"), strict=True)]
    assert paragraph(Layout(replace(found, comparisons=scoped))).first_line.endswith(" Slower too: all tests.")


def test_what_was_not_reached_is_not_called_unexercised():
    details = paragraph(Layout(run(SAME, late="unreached", exercised={"sqlglot": ()}))).details
    assert "sqlglot is not exercised by the benchmarks that ran." in details


def test_a_suite_says_what_was_reached_and_what_broke(tmp_path):
    tests = SuiteCount(300, 100, 40, broken=("test_<b>",), failing=("test_old",))
    write_reports(Study(run(TOO_FEW_ROUNDS, tests=tests, threshold=0.1), {}), tmp_path)
    text, page = ((tmp_path / name).read_text(encoding="utf-8") for name in ("report.md", "report.html"))
    top = text.partition("<details>")[0]
    assert "The budget reached 100 of 300 tests, of which 40 ran changed code." in top
    assert r"- test\_\<b\>" in top
    assert "test_old" in text and "test_old" not in top
    assert "<li>test_&lt;b&gt;</li>" in page


def test_the_basis_is_in_every_table_and_explained(tmp_path):
    write_reports(Study(run(BY_CODE, NOT_SLOWER, SLOWER), {}), tmp_path)
    text, page, table = ((tmp_path / n).read_text("utf-8") for n in ("report.md", "report.html", "comparisons.csv"))
    top = text.partition("<details>")[0]
    assert "both sides ran the same functions" in top
    assert all(f"| {word} |" in top for word in ("same (code)", "not slower"))
    assert all(f'data-verdict="{word}"' in page for word in ("same (code)", "not slower"))
    assert [line.rpartition(",")[2] for line in table.splitlines()] == ["basis", "code", "clock", "clock"]


@pytest.mark.parametrize("count", [1, 6, 12, 60])
def test_a_report_without_a_finding_fits_on_a_screen(count, capsys):
    names = [f"test_number_{n}" for n in range(count)]
    outcomes = [SAME, BY_CODE, NOT_SLOWER] * 20
    exercised = {f"package{n}": tuple(names[n:]) for n in range(20)}
    layout = Layout(run(*outcomes[:count], names=names, late="skipped", exercised=exercised))
    top, _, folded = markdown(layout).partition("<details>")
    print_report(layout)
    assert len(capsys.readouterr().out.splitlines()) < 36
    assert len(top.splitlines()) < 36 and "test_number" in top
    assert f"| package0 | {count} | test_number_0" in folded


def test_a_slowdown_that_rises_with_the_size_is_named():
    found = run(SLOWER, ("slower", 9, 8, 10), names=["sort[10]", "sort[1000]"])
    assert "The slowdown of sort[·] rises with its parameter" in paragraph(Layout(found)).details
