"""What `explain` sees: imports, commands, threads, child processes, native code and memory."""

import subprocess

import pytest
from support.marks import long_in_docker
from support.wheels import write_pages, write_wheel

from bumpbench.harness.profilers.builds import describe
from bumpbench.study.explanations import Build
from bumpbench.study.search.kinds.build import side_by_side
from bumpbench.study.store.records import parse_as

CODE = """
import ctypes, os, subprocess, sys, threading
KEPT = []
def churn():
    return sum(range({size}))
def in_thread():
    thread = threading.Thread(target=lambda: [churn() for _ in range(10)])
    thread.start()
    thread.join()
def in_child():
    subprocess.run([sys.executable, "-c", "import mill; [mill.churn() for _ in range(150)]"], check=True)
def in_c():
    ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libgrind.so")).enter({size} * 20)
def hoard():
    KEPT[:] = [bytes([n]) * {size} for n in range(250)]
"""
AT_IMPORT = "import mill\ndef tabulate():\n    [mill.churn() for _ in range(100)]\ntabulate()"
C = "void grind(int n) { for (volatile int i = 0; i < n; i++); }\nvoid enter(int n) { grind(n); }"


@pytest.fixture(scope="module")
def mills(tmp_path_factory):
    root = tmp_path_factory.mktemp("mills")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", root / "grind.so", "-xc", "-"], input=C, text=True, check=True)
    files = {"mill/libgrind.so": (root / "grind.so").read_bytes(), "mill/tables.py": AT_IMPORT}
    for version, size in (("1.0", 20_000), ("2.0", 200_000)):
        write_wheel(root / "simple/mill", "mill", version, CODE.format(size=size), files=files)
    write_pages(root)
    return (root / "simple").as_uri()


def explained(user, mills, *subject, **variables):
    run = user("explain", "mill==1.0", "mill==2.0", "--threshold=60%", *subject, PIP_INDEX_URL=mills, **variables)
    (explanation,) = run.report["explanations"]
    return run, explanation


@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("def time_it():\n    mill.in_thread()", "mill: churn"),
        pytest.param("def time_it():\n    mill.in_child()", "mill: churn", marks=pytest.mark.long),
        ("def time_it():\n    mill.in_c()", "mill: grind (native)"),
        pytest.param("def timeraw_it():\n    return 'import mill.tables'", "mill: churn", marks=pytest.mark.long),
    ],
    ids=["thread", "child", "native", "import"],
)
@pytest.mark.long
def test_the_cause_is_found_wherever_it_runs(user, mills, code, function):
    user.write("b.py", f"import mill\n{code}")
    run, explanation = explained(user, mills, "-b", "b.py")
    assert explanation["cause"]["site"]["name"] == function, run.report["conclusion"]
    assert "py-spy" in explanation["profilers"]


@long_in_docker
@pytest.mark.long
def test_a_command_is_profiled_from_its_start(anywhere, mills):
    run, explanation = explained(anywhere, mills, "--", "python", "-c", "import mill.tables")
    assert "mill: churn (mill/__init__.py:5)" in run.report["conclusion"]
    assert "py-spy" in explanation["profilers"], explanation["unavailable"]
    assert "Differential flame graph" in (run.folder / "report.html").read_text()


def test_where_tracing_is_not_permitted_cprofile_takes_over_and_the_report_says_so(user, mills):
    # The process makes itself undumpable, and takes CAP_SYS_PTRACE from what it starts.
    untraceable = "import ctypes\nfor pair in ((4, 0), (24, 19)):\n    ctypes.CDLL(None).prctl(*pair, 0, 0, 0)"
    user.write("b.py", f"{untraceable}\nimport mill\ndef time_it():\n    mill.churn()")
    run, explanation = explained(user, mills, "-b", "b.py")
    assert (explanation["profilers"], explanation["cause"]["site"]["name"]) == (["cProfile"], "mill: churn")
    assert "because py-spy cannot be used" in run.markdown


PILE = """
import ctypes, os
SEEN = []
def remember():
    {remember}
    return sum(SEEN)
def in_c():
    ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libpile.so")).add(300_000)
"""
ADD = (
    "unsigned add(int n) { unsigned s = 1, t = 2; for (int i = 0; i < n; i++) {"
    + "s += i ^ t; t += s;" * 30
    + "} return s; }"
)


def test_a_librarys_file_shows_how_it_was_built(tmp_path):
    def built(*flags):
        command = ["gcc", *flags, "-shared", "-fPIC", "-o", tmp_path / "a.so", "-xc", "-"]
        subprocess.run(command, input=f"#include <assert.h>\n{ADD} void f(int n) {{ assert(n); }}".encode(), check=True)
        return [parse_as(Build, describe(str(tmp_path / "a.so")))]

    fast = built("-O2", "-DNDEBUG", "-g")
    for slow, levels in ((built("-O0"), ()), (built("-g"), ("-O0",))):
        found = side_by_side("a", fast, slow, ())
        assert (found.unoptimised, found.new.levels, found.new.assertions) == (True, levels, True)
    assert (fast[0].levels, fast[0].assertions, fast[0].compilers[0][:4]) == (("-O2",), False, "GCC ")
    assert not side_by_side("a", fast, built("-O1", "-fno-omit-frame-pointer"), ()).unoptimised


@pytest.mark.long
def test_growth_and_an_unoptimised_build_are_named(user, tmp_path):
    for version, level, remember in (("1.0", "-O2", "pass"), ("2.0", "-O0", "SEEN.append(len(SEEN) + 0.5)")):
        library = tmp_path / f"{version}.so"
        subprocess.run(["gcc", level, "-shared", "-fPIC", "-o", library, "-xc", "-"], input=ADD, text=True, check=True)
        files = {"pile/libpile.so": library.read_bytes()}
        write_wheel(tmp_path / "simple/pile", "pile", version, PILE.format(remember=remember), files=files)
    write_pages(tmp_path)
    user.write("b.py", "import pile\ndef time_grows():\n    pile.remember()\ndef time_c():\n    pile.in_c()")
    sides, index = ("pile==1.0", "pile==2.0"), (tmp_path / "simple").as_uri()
    conclusion = user("explain", *sides, "--threshold=30%", "-b", "b.py", PIP_INDEX_URL=index).report["conclusion"]
    assert "It keeps adding float to pile.SEEN." in conclusion
    assert "What stays behind is made in pile: remember" in conclusion
    assert "libpile.so, which was likely built without optimisation" in conclusion


def test_added_memory_has_an_allocation_site(online, mills):
    online.write("b.py", "import mill\ndef peakmem_it():\n    mill.hoard()")
    sides = (f"mill @ {mills}/mill/mill-{version}-py3-none-any.whl" for version in ("1.0", "2.0"))
    run = online("explain", *sides, "-b", "b.py")
    assert "of the added memory is allocated in mill: hoard" in run.report["conclusion"]
