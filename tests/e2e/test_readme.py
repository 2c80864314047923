"""The README's matrix, with its files and command taken from the page."""

import re
import shlex
from pathlib import Path

README = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
FIRST_RUN = README.split("\n## A matrix\n")[1]


def first_block(language):
    return re.search(rf"```{language}\n(.*?)```", FIRST_RUN, re.DOTALL)[1]


def table_in(output):
    """The rows around the rule under the header, as lists of entries."""
    lines = output.splitlines()
    (rule,) = (number for number, line in enumerate(lines) if line.startswith("───"))
    return [re.split(r"\s{2,}", line.strip()) for line in (lines[rule - 1], *lines[rule + 1 : lines.index("", rule)])]


def without_figures(text):
    return re.sub(r"\d[\d,.]*", "N", text)


def test_the_first_run_prints_what_the_readme_shows(online):
    online.write("bench.py", first_block("python"))
    online.write("matrix.toml", first_block("toml"))
    program, *arguments = shlex.split(first_block("sh"))
    assert program == "bumpbench"

    outcome = online(*arguments)

    assert outcome.status == 0, outcome.stderr
    shown, printed = first_block("text"), outcome.stdout
    assert len(outcome.cells) == 2
    assert shown.splitlines()[0] in printed.splitlines()  # which versions are old and new
    (shown_header, shown_row), (header, row) = table_in(shown), table_in(printed)
    assert header == shown_header
    assert list(map(without_figures, row)) == list(map(without_figures, shown_row))
    assert row[-1] == "slower"
    assert without_figures(outcome.report["first_line"]) in without_figures(shown).splitlines()
    assert (outcome.folder / "report.html").is_file()
