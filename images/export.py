"""A cell as a folder that plain `docker build` turns into its image, with no bumpbench and no network."""

import shutil
from pathlib import Path

from .backends.docker.dockerfiles import Recipe, image_variables, needs_compiler, render, setup_steps
from .backends.docker.staging import ROOT, builds_on_host, stage, stage_for_compiling
from .backends.interface import harness_folder
from .errors import CellError
from .lock import requirements_text


def export_image(recipe: Recipe, folder: Path) -> None:
    """The folder must already hold the benchmarks, in `work` and `benchmarks.json`."""
    lock, target = recipe.lock, recipe.target
    compiled = [each for each in lock.packages if each.source_only and not builds_on_host(each, target, lock)]
    found = recipe.base.python(lock.python)
    if not (recipe.interpreter or found):
        raise CellError("failed", f"the lock is for Python {lock.python}, which {recipe.base.name} lacks")
    stage([*recipe.interpreter, *recipe.parts.difference(compiled)], target, lock, folder / "files")
    shutil.copytree(harness_folder(), folder / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    requirements = f"# Python {lock.python}\n{requirements_text(lock.packages)}"
    (folder / "requirements.txt").write_text(requirements, encoding="utf-8")
    (folder / "build-constraints.txt").write_text(
        "".join(f"{entry}\n" for entry in lock.build_constraints), encoding="utf-8"
    )
    values = {
        "base": recipe.base.name,
        "python": found[1] if found and not recipe.interpreter else f"{ROOT}/conda/bin/python",
        "variables": image_variables(lock),
        "on_conda": lock.on_conda,
        "compiler": needs_compiler(lock, compiled),
        "env": recipe.cell.env,
        "sources": stage_for_compiling(compiled, target, lock, folder / "sources") if compiled else [],
        **setup_steps(recipe.cell),
    }
    (folder / "Dockerfile").write_text(render("export", from_index=False, **values), encoding="utf-8")
    if not (lock.conda or lock.archives or any(package.url for package in lock.packages)):
        (folder / "Dockerfile.index").write_text(render("export", from_index=True, **values), encoding="utf-8")
        (folder / "Dockerfile.index.dockerignore").write_text("files\nsources\n", encoding="utf-8")
