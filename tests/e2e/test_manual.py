"""The README's files and commands, and every Python example of the manual, as they stand on the page."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from support import ROOT
from support.wheels import write_pages, write_wheel

PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
FIRST_SCREEN = PAGES["README.md"].split("\n## ")[0]
OWN_BENCHMARK = PAGES["README.md"].split("\n## Your own benchmark\n")[1]


def blocks(language, text):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def table_in(output):
    """The rows around the rule under the header, as lists of entries."""
    lines = output.splitlines()
    (rule,) = (number for number, line in enumerate(lines) if line.startswith("───"))
    return [re.split(r"\s{2,}", line.strip()) for line in (lines[rule - 1], lines[rule + 1])]


def without_figures(text):
    return re.sub(r"\d[\d,.]*", "N", text)


def python(user, *arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=user.folder, env=user.variables, capture_output=True, text=True
    )


@pytest.mark.core
def test_the_first_screen_has_the_table_that_its_command_draws(user):
    file = re.search(r"`bumpbench report (\S+)`", FIRST_SCREEN)[1]
    table = re.search(r"(?m)(^\|.*\n){5}", FIRST_SCREEN)[0]
    assert table in user("report", ROOT / file).markdown.partition("## ResNet-50")[2].partition("##")[0]


def test_every_cell_of_the_first_screens_matrix_can_exist(user):
    plan = user("plan", user.write("cuda.toml", blocks("toml", FIRST_SCREEN)[0]), "--json", CUDA_VISIBLE_DEVICES="")
    assert [cell["status"] for cell in json.loads(plan.stdout)["cells"]] == ["ok"] * 6


def test_the_first_run_prints_what_the_readme_shows(online):
    online.write("bench.py", blocks("python", OWN_BENCHMARK)[0])
    online.write("matrix.toml", blocks("toml", OWN_BENCHMARK)[0])
    program, *arguments = shlex.split(blocks("sh", OWN_BENCHMARK)[0])
    assert program == "bumpbench"

    outcome = online(*arguments)

    assert outcome.status == 0, outcome.stderr
    shown = blocks("text", OWN_BENCHMARK)[0]
    (shown_header, shown_row), (header, row) = table_in(shown), table_in(outcome.stdout)
    assert header == shown_header
    assert list(map(without_figures, row)) == list(map(without_figures, shown_row))
    assert row[-1] == "slower"
    assert without_figures(outcome.report["first_line"]) == without_figures(shown).splitlines()[0]
    assert (outcome.folder / "report.html").is_file()


def test_the_example_of_the_api_finds_a_slowdown(user, tmp_path_factory):
    index = tmp_path_factory.mktemp("markupsafe")
    for version, seconds in (("2.1.3", 0.002), ("2.1.4", 0.02)):
        code = f"import time\nclass Markup(str):\n    def striptags(self):\n        time.sleep({seconds})\n"
        write_wheel(index / "simple/markupsafe", "markupsafe", version, code)
    write_pages(index)
    # The example leaves the backend open. With no engine at this address, it takes virtualenvs.
    user.variables |= {"PIP_INDEX_URL": (index / "simple").as_uri(), "DOCKER_HOST": f"unix://{index}/absent.sock"}
    user.write("bench.py", blocks("python", OWN_BENCHMARK)[0])
    done = python(user, "-c", blocks("python", PAGES["python-api.md"])[0])
    assert (done.returncode, done.stderr) == (1, "")
    assert re.match(r"time_striptags is \S+ slower with markupsafe 2\.1\.4\.", done.stdout)
    assert re.search(r"(?m)^\d +time_striptags +time ", done.stdout)


def test_the_example_of_importing_reads_the_table_beside_it(user):
    page = PAGES["importing.md"]
    user.write("results.csv", blocks("csv", page)[0])
    done = python(user, "-c", blocks("python", page)[0] + "print(*report.comparisons.cost_ratio.round(3))")
    assert (done.stdout, done.stderr) == ("1.046\n", "")


def test_the_example_of_a_noxfile_lists_its_sessions(user):
    user.write("noxfile.py", blocks("python", PAGES["commands.md"])[0])
    user.write("bumpbench.toml", blocks("toml", OWN_BENCHMARK)[0])
    listed = python(user, "-m", "nox", "-l").stdout
    assert "matrix" in listed and "build(markupsafe=2.1.4)" in listed


@pytest.mark.core
def test_no_python_example_lacks_a_test_here():
    found = {name: count for name, text in PAGES.items() if (count := len(blocks("py(?:thon|con)?", text)))}
    assert found == dict.fromkeys(["README.md", "python-api.md", "importing.md", "commands.md"], 1)
