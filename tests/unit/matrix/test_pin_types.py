from pathlib import Path

import pytest

from bumpbench.matrix.model import Cell
from bumpbench.matrix.pins import LocalPath, Range, Release, Url, parse_pin, pins_of, requirement_pin

GIT = "git+https://example.com/a.git@v1"


@pytest.mark.parametrize(
    ("written", "pin", "exact", "line"),
    [
        ("2.3", Release("2.3"), "2.3", "a==2.3"),
        ("1!2.0", Release("1!2.0"), "1!2.0", "a==1!2.0"),
        ("==2.3.*", Range("==2.3.*"), "2.3", "a==2.3.*"),
        (">=2,<3", Range(">=2,<3"), None, "a>=2,<3"),
        ("~=2.1", Range("~=2.1"), None, "a~=2.1"),
        (GIT, Url(GIT), None, f"a @ {GIT}"),
        ("/src/a[gpu]", LocalPath(Path("/src/a"), "[gpu]"), None, "/src/a[gpu]"),
    ],
)
def test_each_kind_is_recognised_and_written_back(written, pin, exact, line):
    assert (parse_pin(written), pin.exact, pin.requirement("a")) == (pin, exact, line)


@pytest.mark.parametrize(
    ("name", "written", "specifier"),
    [
        ("numpy", "2.3", "==2.3.*"),
        ("numpy", "2.3.0", "==2.3.0"),
        ("numpy", "2.3rc1", "==2.3rc1"),
        ("torch", "2.3+cpu", "==2.3+cpu"),
        ("nvidia-cudnn-cu12", "9.1.0", "==9.1.0.*"),
        ("numpy", "==2.3", "==2.3"),
    ],
)
def test_a_short_version_means_its_newest_release(name, written, specifier):
    pin = parse_pin(written)
    assert pin.specifier(name) == specifier
    assert pin.solver_requirement(f"{name}[x]") == f"{name}[x]{specifier}"


@pytest.mark.parametrize(
    ("entry", "pin"),
    [
        ("numpy", Range("")),
        ("numpy[x] >=2 ; python_version < '3.12'", Range(">=2")),
        (f"a[x] @ {GIT} ; os_name == 'posix'", Url(GIT)),
        ("git+ssh://git@example.com/a.git", Url("git+ssh://git@example.com/a.git")),
        ("/src/a;b", LocalPath(Path("/src/a;b"))),
    ],
)
def test_the_pin_of_a_requirement(entry, pin):
    assert requirement_pin(entry) == pin


def test_a_cell_gives_its_pins_parsed():
    assert pins_of(Cell("a", {}, pins={"cuda": "12.4", "numpy": "<2"})) == {
        "cuda": Release("12.4"),
        "numpy": Range("<2"),
    }
