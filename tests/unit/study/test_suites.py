"""A suite's policy and verdicts, on simulated passes."""

import itertools
import math
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bumpbench.harness.suite.databases import without_values
from bumpbench.matrix.model import Benchmark, Usual
from bumpbench.matrix.runners import usual_command
from bumpbench.study.measure.suite import plan
from bumpbench.study.measure.suite.contest import ON_GPU, SuiteContest
from bumpbench.study.measure.suite.mends import mend
from bumpbench.study.results.doubts import doubt
from bumpbench.study.store.suite_records import PassSide, SuitePass, Timing
from bumpbench.study.suites import estimates
from bumpbench.study.suites.comparisons import Judged
from bumpbench.study.suites.history import Fate, History

TESTS = [f"tests/test_{file}.py::test_{n}" for file in range(20) for n in range(6)]


class Simulated:
    """Tests of 1 to 60 ms. Each run has 8% of noise and now and then a stall, and each process an offset of 1%."""

    # By test, the seconds that the new side spends on an import in it; and the test that must have run before it.
    imports, needs = {}, {}

    def __init__(self, seed, slowdown=lambda test: 1, queries=lambda test, side: 5, fails=lambda *_: False):
        self.chance, self.slowdown, self.queries, self.fails = random.Random(seed), slowdown, queries, fails
        self.seconds = {test: math.exp(self.chance.uniform(-7, -2.8)) for test in TESTS}
        session = SimpleNamespace(
            groups=[("old", "new")],
            thresholds={},
            entry_thresholds={},
            accept={},
            has_default_threshold=True,
            memory_threshold=0.1,
        )
        self.passes = []
        self.ledger = SimpleNamespace(session=session, passes={("t", "old", "new"): self.passes}, checks={})

    def side(self, tests, side, job):
        chance, offset = self.chance, self.chance.gauss(1, 0.01)
        failed = {test: "it failed" for test in tests if self.fails(test, side, bool(job.why_apart))}
        failed |= {test: "no data" for test in tests if self.needs.get(test, test) not in tests}
        imports, passed = {test: self.imports[test] for test in tests if side and test in self.imports}, {}
        for test in (test for test in tests if test not in failed):
            seconds = (
                self.seconds[test] * offset * chance.lognormvariate(0, 0.08) * (self.slowdown(test) if side else 1)
            )
            passed[test] = Timing(seconds + 0.01 * (chance.random() < 0.005), 0, self.queries(test, side), 0, 0)
        startup = chance.gauss(1, 0.02) + sum(imports.values())
        return PassSide(startup=startup, passed=passed, imports=imports, failed=failed, peak_memory=10**8, used=())

    def run(self, budget=300):
        while job := plan.next_job(self.judged, self.judged.comparisons, budget, None):
            samples = {test: story.samples for test, story in self.judged.history.stories.items()}
            asked = [t for t in TESTS if (job.tests is None or t in job.tests) and t not in job.avoided]
            wanted = plan.batches(asked, samples, 100, self.chance)
            count = max(1, plan.fitting(wanted, {test: 2 * each for test, each in self.seconds.items()}, job.seconds))
            tests = [test for batch in wanted[:count] for test in batch]
            sides = self.side(tests, 0, job), self.side(tests, 1, job)
            elapsed = 2 + sum(each.seconds for side in sides for each in side.passed.values())
            known = {"entry": "t", "old": "old", "new": "new", "base": "tests", "listed": tuple(TESTS)}
            self.passes.append(
                SuitePass(**known, purpose=job.purpose, why_apart=job.why_apart, elapsed=elapsed, sides=sides)
            )
            self._judged, budget = None, budget - elapsed
        self.seconds_left = budget
        return self

    _judged = None

    @property
    def judged(self):
        self._judged = self._judged or Judged(self.ledger, "t", "old", "new")
        return self._judged

    @property
    def slower(self):
        return {(each.benchmark, each.metric) for each in self.judged.comparisons if each.verdict == "slower"}

    @property
    def is_green(self):
        return bool(self.judged.comparisons) and not self.slower and not any(map(doubt, self.judged.comparisons))


def test_identical_sides_are_green_and_the_run_stops_early():
    runs = [Simulated(seed).run() for seed in range(40)]
    assert sum(bool(run.slower) for run in runs) <= 1
    assert sum(run.is_green and run.seconds_left > 100 for run in runs) >= 38


@pytest.mark.parametrize("budget", [10, 30, 300])
def test_a_thin_slowdown_is_never_green(budget):
    runs = [Simulated(seed, lambda test: 1.1).run(budget) for seed in range(15)]
    assert not any(run.is_green for run in runs)
    assert budget < 300 or all(("all tests", "time") in run.slower for run in runs)


def test_one_test_that_takes_twice_as_long_is_found_by_passes_over_what_is_open():
    runs = [Simulated(seed, lambda test: 2 if test == TESTS[50] else 1).run() for seed in range(15)]
    assert all(run.slower & {("test_8.test_2", "time"), ("tests/test_8.py", "time")} for run in runs)
    assert sum(("test_8.test_2", "time") in run.slower for run in runs) >= 13  # the run ends if its file is first


def test_a_part_that_is_half_as_slow_again_is_seldom_cleared():
    chance = random.Random(1)

    def changes(slowdown):
        return [
            math.log(slowdown) + chance.gauss(0, 0.1) + 0.5 * (chance.random() < 0.02) * chance.choice([-1, 1])
            for _ in range(8)
        ]

    cleared = [sum(estimates.ceiling(changes(each), 0.1) < math.log(1.5) for _ in range(1000)) for each in (1, 1.5)]
    assert cleared[0] > 990
    assert 0 < cleared[1] < 50


def test_a_stall_does_not_open_a_part_that_was_cleared():
    assert estimates.ceiling([0.01, 0.9], 0.08) == estimates.ceiling([0.01], 0.08) < math.log(1.5)
    assert estimates.ceiling([0.9, 0.01], 0.08) > math.log(1.5) > estimates.ceiling([0.9, 0.01, 0.02], 0.08)


@pytest.mark.parametrize(("gains", "is_checked"), [([1, 1, 1], True), ([-1, -1, 1], False)])
def test_a_leak_is_sought_only_if_the_new_side_keeps_more_in_every_pass(gains, is_checked):
    run = Simulated(1).run()
    run.passes[:] = [
        replace(each, sides=(replace(each.sides[0], retained=(0, 0)), replace(each.sides[1], retained=(999 * gain, 0))))
        for each, gain in zip(run.passes, gains, strict=False)
    ]
    run._judged = None
    assert (plan.next_job(run.judged, run.judged.comparisons, 200, None).purpose == "repeat") == is_checked


def test_a_slow_import_in_one_test_is_not_hidden_by_the_passes_that_leave_it_out():
    runs = [Simulated(seed) for seed in range(10)]
    for run in runs:
        run.imports = {TESTS[70]: 0.16}
    assert all(("import and collection", "time") in run.run().slower for run in runs)


def test_a_test_that_needs_an_earlier_file_gets_it():
    slowed = Simulated(5, lambda test: 1.5 if test == TESTS[50] else 1)
    broken = Simulated(5, fails=lambda test, side, alone: test == TESTS[50] and side)
    colliding = Simulated(5, fails=lambda test, side, alone: test == TESTS[50] and side and not alone)
    for run in slowed, broken, colliding:
        run.needs, run.seconds[TESTS[50]] = {TESTS[50]: TESTS[8]}, 0.02
        assert run.run().seconds_left > 100
    assert ("test_8.test_2", "time") in slowed.slower
    assert [run.judged.history.stories[TESTS[50]].fate for run in (broken, colliding)] == [Fate.BROKEN, Fate.TIMED]


def test_the_forecast_allows_for_what_more_passes_teach_about_the_noise():
    """With an error known from three passes alone, a verdict needs a hundred times that error, and soon far less."""
    found = estimates.judged(estimates.Estimate(passes=3, change=0.4, error=0.05, freedom=2), 0.1, 0.001)
    assert found.verdict == "inconclusive"
    assert 3 < found.rounds_needed < 12


def test_a_steady_rise_in_queries_is_slower_and_a_random_count_is_not():
    run = Simulated(1, queries=lambda test, side: 5 + (side and test == TESTS[7])).run()
    assert run.slower == {("test_1.test_1", "queries")}
    chance = random.Random(1)
    runs = [
        Simulated(seed, queries=lambda test, side: chance.randint(1, 3) if test in TESTS[:5] else 2)
        for seed in range(20)
    ]
    assert sum(bool(run.run().slower) for run in runs) <= 1


@pytest.mark.parametrize(
    ("fails", "fate", "is_apart"),
    [
        pytest.param(lambda test, side, alone: test == TESTS[3] and side, Fate.BROKEN, False, id="broken"),
        pytest.param(lambda test, side, alone: test == TESTS[3], Fate.FAILING, False, id="on both sides"),
        pytest.param(
            lambda test, side, alone: test == TESTS[3] and side and not alone, Fate.TIMED, False, id="one collides"
        ),
        pytest.param(lambda test, side, alone: side and not alone, Fate.TIMED, True, id="all collide"),
    ],
)
def test_a_failure_is_the_upgrades_only_if_it_happens_alone(fails, fate, is_apart):
    history = Simulated(2, fails=fails).run().judged.history
    assert (history.stories[TESTS[3]].fate, history.collides) == (fate, is_apart)
    assert len(history.tests(Fate.TIMED)) == len(TESTS) - (fate != Fate.TIMED)


def test_a_test_that_the_upgrade_makes_fail_most_of_the_time_is_broken():
    fails = itertools.cycle([False, True, True])
    run = Simulated(6, fails=lambda test, side, alone: test == TESTS[3] and side and next(fails)).run()
    assert run.judged.history.tests(Fate.BROKEN) == [TESTS[3]]


def test_a_few_tests_that_fail_on_both_sides_cost_one_check_and_are_not_run_again():
    run = Simulated(7, fails=lambda test, *_: test in TESTS[3::40]).run()
    assert [each.purpose for each in run.passes if each.sides[0].failed] == ["sample"] * 3 + ["check"]


def test_two_passes_give_no_wild_forecast():
    found = estimates.judged(estimates.Estimate(passes=2, change=0.096, error=0.3, freedom=5), 0.1, 0.001)
    assert found.rounds_needed == 6


def test_a_flaky_test_is_seldom_taken_for_broken():
    chance = random.Random(3)
    runs = [
        Simulated(seed, fails=lambda test, *_: test == TESTS[3] and chance.random() < 0.3).run() for seed in range(40)
    ]
    assert sum(bool(run.judged.history.tests(Fate.BROKEN)) for run in runs) <= 1
    assert not any(run.judged.history.collides for run in runs)


@pytest.mark.parametrize(("uses_gpu", "why"), [(True, ON_GPU), (False, None)])
def test_beside_a_gpu_the_sides_run_in_step_only_once_the_tests_have_left_it_alone(uses_gpu, why):
    run = Simulated(4)
    state = SimpleNamespace(ledger=run.ledger, has_gpu=True, matrix=SimpleNamespace(schedule="auto"))
    contest = SuiteContest(state, SimpleNamespace(name="t"), "old", "new")
    assert contest.why_apart == ON_GPU
    side = PassSide(startup=1.0, passed=dict.fromkeys(TESTS, Timing(0.01, 0, 0, 0, 0)), gpu=uses_gpu)
    cells = {"entry": "t", "old": "old", "new": "new", "listed": tuple(TESTS)}
    run.passes.append(SuitePass(**cells, purpose="sample", why_apart=ON_GPU, elapsed=5, sides=(side, side)))
    assert contest.why_apart == why


@pytest.mark.parametrize(
    ("statement", "shown"),
    [
        ("SELECT a FROM t1 WHERE b = 'it''s' AND c IN (1, 2.5, %s)", "SELECT a FROM t1 WHERE b = ? AND c IN (?)"),
        ("INSERT INTO \"t\" VALUES ($1, $$x$$), ($2, E'\\'y') -- by me", 'INSERT INTO "t" VALUES (?) ?'),
        ('RELEASE SAVEPOINT "s140_x7"', "RELEASE SAVEPOINT ?"),
        ('SELECT 1 FROM a WHERE "a"."x" = "b"."y" OR z = "text"', 'SELECT ? FROM a WHERE "a"."x" = "b"."y" OR z = ?'),
    ],
)
def test_a_statement_is_shown_without_its_values(statement, shown):
    assert without_values(statement) == shown


CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass"
MANAGE = {"manage.py": "import django", "shop/tests.py": CASE}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (MANAGE, "python manage.py test"),
        (MANAGE | {"pyproject.toml": "[tool.pytest.ini_options]"}, "python manage.py test"),
        (MANAGE | {"tox.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = s"}, "python -m pytest"),
        ({"my site/manage.py": "import django"}, "cd 'my site' && exec python manage.py test"),
        (MANAGE | {"shop/settings/test.py": ""}, "python manage.py test --settings=shop.settings.test"),
        ({"manage.py": "django DJANGO_SETTINGS_MODULE", "shop/settings/test.py": ""}, "python manage.py test"),
        ({"tests/test_a.py": CASE}, "python -m unittest discover -s tests -t tests"),
        ({"tests/test_a.py": CASE, "tests/__init__.py": ""}, "python -m unittest discover -s tests -t ."),
        ({"tests/test_a.py": CASE, "tests/deep/test_b.py": CASE}, "python -m pytest"),
        ({"tests/test_a.py": CASE, "tests/test_b.py": "def test_it(): pass"}, "python -m pytest"),
    ],
)
def test_the_usual_runner_is_found(tmp_path, files, command):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usual_command(tmp_path) == command


def test_an_accepted_test_does_not_make_its_file_or_the_whole_slower():
    run = Simulated(5, lambda test: 3000 if test == TESTS[50] else 1)
    run.seconds[TESTS[50]] = 0.001
    assert {"all tests", "tests/test_8.py"} <= {name for name, _ in run.run().slower}
    run.ledger.session.accept, run._judged = {"test_8.test_2": 4000}, None
    assert run.slower <= {("test_8.test_2", "time")}
    assert run.judged.comparisons[0].benchmark == "all tests"


@pytest.mark.parametrize(
    ("why", "file", "words"),
    [
        ('UndefinedTable: relation "user" does not exist', "alembic.ini", "--prepare 'alembic upgrade head'"),
        ("OperationalError: no such table: user", "migrations/alembic.ini", "--prepare 'flask db upgrade'"),
        ("ValueError: Missing staticfiles manifest entry for 'a.css'", "manage.py", "collectstatic"),
        ("UndefinedValueError: MAIL_HOST not found", ".env-dist", "--prepare 'cp .env-dist .env'"),
        ("OperationalError: port 5432 failed: Connection refused", "alembic.ini", "Start the service"),
        ("1 validation error for Settings shop_token Field required", "manage.py", "--env SHOP_TOKEN"),
    ],
)
def test_a_failure_with_the_old_versions_gets_its_mend(tmp_path, monkeypatch, why, file, words):
    entry = Benchmark("file", str(tmp_path), "", tests=True)
    assert not mend(entry, ["OperationalError: no such table: user", "AssertionError"], "", is_broad=False)
    monkeypatch.setenv("SHOP_TOKEN", "a-made-up-value")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("MAIL_HOST=mail.example")
    assert words in mend(entry, [why], "", is_broad=False)


def test_a_few_slow_tests_do_not_shrink_the_samples_of_the_rest():
    slow, fast = ["live/test_a.py::a", "live/test_b.py::b"], [f"unit/test_{n}.py::a" for n in range(4)]
    passed = {slow[0]: Timing(5, 0, 0, 0, 0)} | dict.fromkeys(fast[:3], Timing(0.01, 0, 0, 0, 0))
    side, listed = PassSide(startup=1.0, passed=passed), (*slow, *fast, "other/test_a.py::a")
    one = SuitePass(entry="t", old="old", new="new", purpose="sample", elapsed=12, sides=(side, side), listed=listed)
    costs = plan.costs(History([one]))
    assert [costs[test] for test in (slow[1], fast[3], listed[-1])] == pytest.approx([10, 0.02, 0.02])


def test_an_unrelated_credential_is_never_the_mend(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "a-made-up-value")
    entry = Benchmark("file", str(tmp_path), "", tests=True, usual=Usual((("SHOP_URL", "sqlite:///a b"),)))
    assert mend(entry, ["KeyError: 'SHOP_URL'"], "", is_broad=True).endswith("add --env 'SHOP_URL=sqlite:///a b'")
    assert not mend(entry, ["FileNotFoundError: 'logs/a.log'"], "", is_broad=True)


def test_a_slow_test_is_repeated_often_enough_to_fill_a_small_cache_before_it_is_said_to_leak():
    run = Simulated(1)
    run.seconds[TESTS[5]] = 0.4
    run.run()

    def repeat(calls, held):
        steps = [calls * n // 16 for n in range(1, 17)]
        sides = tuple(
            PassSide(repeated={TESTS[5]: tuple((n, 0.4, size * held(n)) for n in steps)}) for size in (0, 40_000)
        )
        run.passes.append(SuitePass(entry="t", old="old", new="new", purpose="repeat", elapsed=9, sides=sides))
        run._judged = None
        return run.judged.growth

    assert repeat(16, lambda n: n).may_be_cache
    assert plan.next_job(run.judged, run.judged.comparisons, 200, None).repeat_seconds > 100 * 0.4
    assert plan.next_job(run.judged, run.judged.comparisons, 30, None) is None
    assert repeat(16, lambda n: n).may_be_cache
    run.passes.pop()
    assert repeat(150, lambda n: min(n, 75)) is None
    run.passes.pop()
    assert not repeat(150, lambda n: n).may_be_cache
