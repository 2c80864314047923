"""bisect, blame and explain from end to end, on small wheels."""

import re
import subprocess
import xml.etree.ElementTree as ET

import pytest
from support.wheels import write_pages, write_wheel

WORK = "def work():\n    return sum(range({})) * 0 + {}\n"
# Release -> its work and its answer. 1.3 is broken, and 1.4 is yanked.
PUMP = {"1.0": (1, 7), "1.1": (1, 7), "1.2": (1, 7), "1.4": (9, 7), "1.4.1": (9, 7), "1.5": (3, 7), "1.6": (3, 8)}


@pytest.fixture(scope="module")
def hunting_ground(tmp_path_factory):
    root = tmp_path_factory.mktemp("causes")

    def add(name, version, *arguments, **keywords):
        write_wheel(root / "simple" / name, name, version, *arguments, **keywords)

    for version, (work, answer) in {**PUMP, "1.5rc1": (9, 7)}.items():
        add("pump", version, WORK.format(work * 20_000, answer))
    # For other platforms alone, so the short version 1 means neither.
    for version, tag in (("1.7", "win_amd64"), ("1.8", "manylinux2014_s390x")):
        foreign = write_wheel(root / "simple/pump", "pump", version)
        foreign.rename(foreign.with_name(f"pump-{version}-py3-none-{tag}.whl"))
    add("pump", "1.3", "raise ImportError('broken')")
    for version, cost in (("1.0", 0), ("1.5", 0), ("2.0", 1)):
        add("valve", version, f"COST = {cost}")
        add("boiler", version, "import valve", ["valve"])
        add("left", version, f"COST = {cost}", [f"right=={version}"])
        add("right", version)
        add("idle", version)
    helper = "def helper():\n    return {}\n"
    add("mill", "1.0", "from .core import *", files={"mill/core.py": helper.format("0")})
    add(
        "mill",
        "2.0",
        "from ._impl import *",
        files={"mill/_impl.py": "\n\n" + helper.format("sorted(range(30000))[0]")},
    )
    write_pages(root, yanked=["pump-1.4-"])
    return root


@pytest.fixture
def hunter(user, hunting_ground):
    user.variables["PIP_INDEX_URL"] = (hunting_ground / "simple").as_uri()
    user.write("bench.py", "import pump\ndef time_pump():\n    return pump.work()")
    return user


@pytest.mark.core
def test_bisect_finds_each_step_around_a_broken_release(hunter):
    run = hunter("bisect", "pump", "1.0", "1.6", "-b", "bench.py", "--threshold=60%", "--check")
    steps = [(s["before"], s["after"], s["verdict"], s["between"], s["partly_fixed_in"]) for s in run.report["steps"]]
    assert steps == [("1.2", "1.4", "slower", ["1.3"], "1.5"), ("1.4.1", "1.5", "faster", [], None)]
    assert (run.status, run.cells["pump-1.4"]["loaded"]["pump"]) == (1, "1.4")
    assert "in one of pump 1.3 to 1.4 (partly fixed in 1.5). Pin pump==1.2." in run.report["conclusion"]
    assert "1.4 (yanked)" in run.markdown and "Not measured: 1.1." in run.markdown
    assert ET.parse(run.folder / "charts/time_pump.svg").findall(".//{*}circle")
    # A verdict owes nothing to the rounds that suggested it.
    fresh = [r for r in run.records("round") if not r.get("glance") and r["cells"].keys() == {"pump-1.2", "pump-1.4"}]
    assert [each["rounds"] for each in run.report["comparisons"] if each["candidate"] == "pump-1.4"] == [len(fresh)]

    report, rounds = run.report, len(run.records("round"))
    assert hunter("report", "out").report == report
    again = hunter("bisect", "pump", "1.0", "1.6", "-b", "bench.py", "--threshold=60%")
    assert (again.report["steps"], len(again.records("round"))) == (report["steps"], rounds)


@pytest.mark.long
def test_bisect_on_the_output_and_on_a_flat_range(hunter):
    run = hunter("bisect", "pump", "1.4.1", "1", "-b", "bench.py", "--on=output", "--pre", "--threshold=60%")
    assert [(step["before"], step["output"]) for step in run.report["steps"]] == [("1.5", "differs")]
    assert "1.5rc1" in run.markdown
    hunter.write("m.toml", 'matrix.pump = ["1.0", "1.6"]\nbenchmark.file = "bench.py"')
    flat = hunter("bisect", "pump", "1.0", "1.2", "--matrix", "m.toml", "--threshold=60%", out="flat")
    assert (flat.status, flat.report["steps"], len(flat.cells)) == (0, [], 3)
    assert "no change beyond 60% from pump 1.0 to 1.2" in flat.report["conclusion"]


@pytest.mark.parametrize(
    ("span", "status", "words"),
    [
        ("pump 1.6 1.0", 2, "reversed"),
        ("pump 1.0 1.0", 2, "Name two releases"),
        ("pumq 1.0 1.6", 2, "no package 'pumq'"),
        ("pump 1.0 1.9", 2, "The nearest is 1.6"),
        ("pump 1.0 new", 2, "not a version"),
        ("cudnn 8.8 8.9", 2, "--with cuda=="),
        ("pump 1.0 1.3", 3, "pump 1.3, an end of the range, does not run it (failed: ImportError: broken)"),
    ],
)
def test_bisect_says_what_is_wrong(hunter, span, status, words):
    run = hunter("bisect", *span.split(), "-b", "bench.py")
    assert (run.status, words in run.stderr + run.stdout) == (status, True), run.stderr + run.stdout


@pytest.mark.long
def test_blame_finds_a_transitive_culprit_and_a_bound_pair_and_proves_the_fix(hunter):
    hunter.write(
        "b.py",
        "import boiler, left\ndef time_all():\n    sum(range(9000 * (1 + 6 * boiler.valve.COST + 3 * left.COST)))",
    )
    hunter.write("old.txt", "boiler==1.0\nleft==1.0\nidle==1.0\n-c pins.txt")
    hunter.write("pins.txt", "valve==1.0")
    run = hunter("blame", "old.txt", "boiler==2.0 left==2.0 idle==2.0 valve>=2", "-b", "b.py", "--threshold=60%")
    culprits = {tuple(each["packages"]): each for each in run.report["culprits"]}
    assert {names: each["bound"] for names, each in culprits.items()} == {("valve",): False, ("left", "right"): True}
    assert [(step["before"], step["after"]) for each in culprits.values() for step in each["steps"]] == [
        ("1.5", "2.0")
    ] * 2
    assert culprits["valve",]["share"] > culprits["left", "right"]["share"]
    fix = run.report["blames"][0]["fix"]
    assert (fix["pins"], fix["verdict"]) == (["left==1.5", "valve==1.5"], "same")  # nothing loads `right`
    assert (run.status, "comparisons" in run.report["conclusion"]) == (0, False)


def test_blame_builds_nothing_more_when_nothing_is_slower(hunter):
    run = hunter("blame", "pump==1.0 idle==1.0", "pump==1.1 idle==2.0", "-b", "bench.py", "--threshold=60%")
    assert (run.status, run.report["culprits"], list(run.cells)) == (0, [], ["old", "new"])


@pytest.mark.core
def test_explain_matches_a_moved_function_and_its_reproducer_runs(hunter):
    hunter.write("b.py", "import mill\ndef time_mill():\n    return mill.helper()")
    run = hunter("explain", "mill==1.0", "mill==2.0", "-b", "b.py")
    functions = {each["name"]: each["calls"] for each in run.report["explanations"][0]["functions"]}
    assert next(iter(functions.items())) == ("sorted (C)", [0, 1])
    assert functions["mill: helper"] == [1, 1]
    folder = run.folder / "explain/time_mill"
    assert any(
        "mill: helper +" in each.text for each in ET.parse(folder / "flame.svg").findall(".//{*}text") if each.text
    )
    assert "return mill.helper()" in (folder / "issue.md").read_text()
    shown = subprocess.run(["sh", folder / "reproduce.sh"], env=hunter.variables, capture_output=True, text=True)
    assert re.findall(r"s a call; loaded .*mill (\d)", shown.stdout) == ["1", "2"], shown.stderr
