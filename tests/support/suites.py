"""A project's tests against two releases of a small library, `quiet`."""

from support.wheels import write_wheel

WORK = "def work(n=1): return sum(range(n * {})) + 1"
LITTLE, MUCH = WORK.format(100_000), WORK.format(2_000_000)
WIDE = "--threshold=60%"


def compare(user, old, new, files, *options, packages=(), keys="", **variables):
    """`files` may be the text of one file of tests."""
    for version, text in ("1.0", old), ("2.0", new):
        write_wheel(user.folder / "wheels", "quiet", version, text)
    for name, text in ({"tests/test_it.py": files} if isinstance(files, str) else files).items():
        user.write(name, text)
    wheels = [f"./wheels/quiet-{version}-py3-none-any.whl" for version in ("1.0", "2.0")]
    user.write("m.toml", f'packages = {list(packages)}\n[matrix]\nquiet = {wheels}\n[[benchmark]]\ntests = "."\n{keys}')
    return user("run", "m.toml", "--check", WIDE, *options, **variables)


def slower(done, metric="time"):
    return {name for name, each in done.comparisons(metric).items() if each["verdict"] == "slower"}


def ran(done):
    """By test, what the old side's first pass made of those that passed."""
    return done.records("pass")[0]["sides"][0]["passed"]
