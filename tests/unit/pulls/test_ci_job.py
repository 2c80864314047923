"""What is taken from the project's own workflow."""

import pytest

from bumpbench.pulls.ci_job import find_ci_job

MONOREPO = """
jobs:
  web:
    services: { mongo: { image: mongo }, redis: { image: redis } }
    steps: [{ run: npm run test }, { run: pytest, working-directory: web }]
  api:
    container: python
    defaults: { run: { working-directory: api } }
    services:
      db: { image: postgres, ports: [2222:22], env: { POSTGRES_PASSWORD: "${{ secrets.PG }}", FSYNC: off } }
    steps:
      - run: ruff check ./tests
      - run: |
          # alembic upgrade head --sql is not needed
          mkdir -p build/tests  # for the logs
          cp a.cfg build/tests/a.cfg
          python manage.py collectstatic --settings ${{ env.SETTINGS }}
      - { run: alembic upgrade head, working-directory: db }
      - run: pytest
        env: { PIN: 0123, PORT: "${{ job.services.db.ports[5432] }}", KEY: "${{ secrets.KEY }}" }
"""


def job_in(root, text, folder="."):
    (root / ".github/workflows").mkdir(parents=True)
    (root / ".github/workflows/ci.yml").write_text(text)
    return find_ci_job(root, root / folder)


def test_the_job_of_the_projects_folder_is_taken_as_it_is_written(tmp_path):
    job, here = job_in(tmp_path, MONOREPO, "api"), tmp_path / "api"
    here.mkdir()
    (here / "a.cfg").touch()
    assert job.services == {"db": {"image": "postgres", "ports": ["2222:22"], "env": {"FSYNC": "off"}}}
    assert job.variables == {"PIN": "0123", "PORT": "${{ job.services.db.ports[5432] }}"}
    assert set(job.own) == {"container", "KEY", "POSTGRES_PASSWORD", "python manage.py collectstatic"}
    assert job.prepare(here) == "(cd ../db && alembic upgrade head)"
    assert job.files_made(here) == "mkdir -p build/tests && cp a.cfg build/tests/a.cfg"


@pytest.mark.parametrize(
    "setting",
    [
        "services:",
        "strategy: { matrix: { db: [] } }\n    env: { DB: '${{ matrix.db }}' }",
        "strategy: { matrix: '${{ fromJSON(needs.a.outputs.b) }}' }",
        "env: { DAY: 2024-13-45 }",
    ],
)
def test_an_odd_setting_does_not_hide_the_job(tmp_path, setting):
    job = job_in(tmp_path, f"jobs:\n  a:\n    {setting}\n    steps: [{{ run: mkdir data }}, {{ run: pytest }}]")
    assert job.files_made(tmp_path) == "mkdir -p data"
