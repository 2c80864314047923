"""A cell's image as a chain of layers, each tagged by its content and built at most once."""

import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import docker
import jinja2

from bumpbench.images.cache import cached, digest
from bumpbench.images.errors import CellError
from bumpbench.images.lock import CondaPackage, Lock, Package, Target, loader_variables
from bumpbench.images.resolve import conda
from bumpbench.images.resolve.interpreters import uv_platform
from bumpbench.images.sizes import Part, download_size
from bumpbench.matrix.cuda import stack
from bumpbench.matrix.model import Cell

from .bases import Base
from .engine import LABEL, build_image, image_id, quoted
from .layers import plan_layers
from .staging import ROOT, builds_on_host, site_packages, stage, stage_for_compiling

TEMPLATES = Path(__file__).parent / "templates"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["quoted"] = quoted
    environment.globals.update(root=ROOT, label=LABEL)
    return environment


def render(name: str, **values: object) -> str:
    return _templates().get_template(f"{name}.Dockerfile.j2").render(**values)


@cache
def _templates_key() -> str:
    return digest([path.read_text(encoding="utf-8") for path in sorted(TEMPLATES.glob("*.j2"))])


def image_variables(lock: Lock) -> dict[str, str]:
    folders = [f"{ROOT}/{name}/lib" for name, used in (("archives", lock.archives), ("conda", lock.conda)) if used]
    return loader_variables(lock, f"{ROOT}/{site_packages(lock.python)}", folders)


def setup_steps(cell: Cell) -> dict[str, list[str]]:
    return {
        "apt": [stack.filled(entry, cell) for entry in cell.apt],
        "steps": [stack.filled(entry, cell) for entry in cell.steps],
    }


def part_key(part: Part) -> str:
    return part.key if isinstance(part, Package) else part.sha256


@dataclass(frozen=True)
class Recipe:
    cell: Cell
    lock: Lock
    base: Base

    @property
    def target(self) -> Target:
        return Target(self.lock.python, platform=uv_platform(self.base.machine, self.base.glibc))

    @property
    def interpreter(self) -> list[CondaPackage]:
        """conda-forge's Python and what it needs, where the base image has none that fits."""
        return [package for package in self.lock.conda if not conda.is_heavy(package)]

    @property
    def foundation(self) -> str:
        own = [package.sha256 for package in self.interpreter]
        key = digest(_templates_key(), self.base.id, setup_steps(self.cell), self.lock.python, own, self.lock.on_conda)
        return f"bumpbench-layer:{key}"

    @property
    def tag(self) -> str:
        """The same whichever other cells there are, although they decide the order of its layers."""
        return f"bumpbench-cell:{digest(self.foundation, self.lock.key, image_variables(self.lock))}"

    @property
    def parts(self) -> frozenset[Part]:
        return frozenset([*self.lock.packages, *filter(conda.is_heavy, self.lock.conda), *self.lock.archives])


def layered(recipes: Sequence[Recipe]) -> dict[str, list[frozenset[Part]]]:
    """The layers of each image, by its tag."""
    families: dict[str, dict[str, frozenset[Part]]] = {}
    for recipe in recipes:
        families.setdefault(recipe.foundation, {})[recipe.tag] = recipe.parts
    sizes = {part: download_size(part) for recipe in recipes for part in recipe.parts}
    return {tag: layers for family in families.values() for tag, layers in plan_layers(family, sizes).items()}


def needs_compiler(lock: Lock, compiled: Sequence[Package]) -> bool:
    """Triton compiles a launcher in C when a kernel is first used."""
    return bool(compiled) or not {"triton", "pytorch-triton"}.isdisjoint(lock.versions)


def layer_tags(recipe: Recipe, layers: Sequence[frozenset[Part]], first: str | None = None) -> list[str]:
    tags = [first or recipe.foundation]
    for parts in layers:
        is_compiled = any(isinstance(part, Package) and part.source_only for part in parts)
        built_with = recipe.lock.build_constraints if is_compiled else ()
        tags.append(f"bumpbench-layer:{digest(tags[-1], sorted(map(part_key, parts)), built_with)}")
    return tags


class Builder:
    """Builds images from several threads. Whichever reaches a shared layer first builds it, and the others wait."""

    def __init__(self, client: docker.DockerClient, recipes: Sequence[Recipe]) -> None:
        self.client = client
        self.layers = layered(recipes)
        self.turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self.failures: dict[str, CellError] = {}
        self.pure: dict[Package, bool] = {}

    def build(self, recipe: Recipe) -> None:
        if image_id(self.client, recipe.tag):
            return
        compiled = [package for package in recipe.lock.packages if not self._is_pure(package, recipe)]
        layers = [parts.difference(compiled) for parts in self.layers[recipe.tag]]
        first = recipe.foundation
        self._once(first, partial(self._foundation, recipe), network=bool(recipe.cell.apt or recipe.cell.steps))
        if needs_compiler(recipe.lock, compiled):
            first = f"bumpbench-layer:{digest(first, 'compiler')}"
            self._once(first, lambda _: render("compiler", parent=recipe.foundation), network=True)
        tags = layer_tags(recipe, layers, first)
        for parent, tag, parts in zip(tags, tags[1:], layers, strict=False):
            self._once(tag, partial(self._layer, recipe, parent, parts))
        self._once(recipe.tag, partial(self._top, recipe, tags[-1], compiled))

    def _is_pure(self, package: Package, recipe: Recipe) -> bool:
        with self.turns[package.key]:
            if package not in self.pure:
                self.pure[package] = not package.source_only or builds_on_host(package, recipe.target, recipe.lock)
            return self.pure[package]

    def _once(self, tag: str, prepare: Callable[[Path], str], network: bool = False) -> None:
        with self.turns[tag]:
            if tag in self.failures:
                raise self.failures[tag]
            if image_id(self.client, tag):
                return
            try:
                with tempfile.TemporaryDirectory(dir=cached("scratch")) as folder:
                    dockerfile = prepare(Path(folder))
                    context: Mapping[str, Path] = {path.name: path for path in Path(folder).iterdir()}
                    build_image(self.client, tag, dockerfile, context, network)
            except CellError as error:
                self.failures[tag] = error
                raise

    def _foundation(self, recipe: Recipe, folder: Path) -> str:
        if recipe.interpreter:
            stage(recipe.interpreter, recipe.target, recipe.lock, folder / "files")
            python = f"{ROOT}/conda/bin/python"
        elif found := recipe.base.python(recipe.lock.python):
            python = found[1]
        else:
            raise CellError("failed", f"the lock is for Python {recipe.lock.python}, which {recipe.base.name} lacks")
        own_python = bool(recipe.interpreter)
        return render(
            "foundation",
            base=recipe.base.id,
            python=python,
            own_python=own_python,
            on_conda=recipe.lock.on_conda,
            **setup_steps(recipe.cell),
        )

    def _layer(self, recipe: Recipe, parent: str, parts: frozenset[Part], folder: Path) -> str:
        stage(parts, recipe.target, recipe.lock, folder / "files")
        has_code = any(path.stat().st_size for path in folder.glob("files/venv/**/*.py"))
        return render("layer", parent=parent, has_code=has_code)

    def _top(self, recipe: Recipe, parent: str, compiled: Sequence[Package], folder: Path) -> str:
        sources = stage_for_compiling(compiled, recipe.target, recipe.lock, folder / "sources") if compiled else []
        return render("cell", parent=parent, variables=image_variables(recipe.lock), sources=sources)
