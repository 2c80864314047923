"""A git repository with a benchmark, in a user's folder."""

import subprocess

BENCH = "import app\ndef time_app():\n    return app.run()"
APP = "import motor\ndef run():\n    return motor.work()"
WIDE = "--threshold=60%"


class Repository:
    def __init__(self, user):
        self.user, self.folder, self.write = user, user.folder, user.write
        self.git("init", "-b", "main")
        self.write(".gitignore", "out/")
        self.write("app.py", APP)
        self.write("benchmarks/bench.py", BENCH)

    def git(self, *arguments):
        identity = "-c", "user.name=t", "-c", "user.email=t@example.org"
        return subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True, capture_output=True).stdout

    def commit(self, branch=None):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", "work")
        if branch:
            self.git("checkout", "-b", branch)

    def tool(self, *command, **variables):
        done = subprocess.run(
            command, cwd=self.folder, env=self.user.variables | variables, capture_output=True, text=True
        )
        assert not done.returncode, done.stderr

    def pr(self, *options):
        return self.user("pr", "--base", "main", "-b", "benchmarks/bench.py", WIDE, "--check", *options)
