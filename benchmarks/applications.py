"""Whether `pr --check` answers on real bumps of applications, unaided and after one mend. Start their services first.

BUMPS is a TOML file with a table for each bump. `repository` is a folder or a URL; the last three keys are optional.

    [site]
    repository = "https://github.com/python-discord/site"
    commit = "11a40cc2"
    folder = "."
    env = { DATABASE_URL = "postgres://postgres@localhost/site" }
    mend = ["--env", "SECRET_KEY"]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path


def replay(name, bump, project, out, options):
    """Returns whether it got an answer, which is exit status 0 or 1."""
    command = [sys.executable, "-P", "-m", "bumpbench", "pr", "--check", "--base=HEAD~1", f"--out={out}", *options]
    start = time.monotonic()
    done = subprocess.run(command, cwd=project, env=os.environ | bump.get("env", {}), capture_output=True, text=True)
    report = out / "report.json"
    said = json.loads(report.read_text())["first_line"] if report.exists() else (done.stderr or done.stdout).strip()
    print(f"| {name} | {bump['commit']} | {done.returncode} | {time.monotonic() - start:.0f} s | {said} |", flush=True)
    return report.exists() and done.returncode in (0, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bumps", type=Path, metavar="BUMPS")
    parser.add_argument("names", nargs="*", help="only these")
    parser.add_argument("--budget", default="5m")
    parser.add_argument("--keep", type=Path, help="a folder for the checkouts and the runs")
    given = parser.parse_args()
    bumps = tomllib.loads(given.bumps.read_text())
    unaided = mended = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        for name in given.names or bumps:
            bump, checkout, options = bumps[name], folder / name, [f"--budget={given.budget}"]
            if not checkout.exists():
                subprocess.run(["git", "clone", "--quiet", bump["repository"], checkout], check=True)
            subprocess.run(["git", "-C", checkout, "checkout", "--quiet", "--detach", bump["commit"]], check=True)
            project, runs = checkout / bump.get("folder", "."), Path(tempfile.mkdtemp(".runs", f"{name}.", folder))
            if replay(name, bump, project, runs / "unaided", options):
                unaided += 1
            elif "mend" in bump:
                mended += replay(f"{name}, mended", bump, project, runs / "mended", [*options, *bump["mend"]])
    print(f"Of {len(given.names or bumps)} bumps, {unaided} were answered unaided, and {mended} more after a mend.")


if __name__ == "__main__":
    main()
