"""From `cuda`, `cudnn`, `nccl` and `cupy` to the packages that provide them."""

import re
from functools import cache

from packaging.version import Version

from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import DEFAULT_BASE, LIBRARIES, Archive, Cell

FIRST_WHEELS = (11, 8)
# What the source-only releases of CuPy require. Their setup.py runs only beside the CUDA toolkit that it builds for.
OLD_CUPY_NEEDS = ("numpy>=1.9.0", "six>=1.9.0", "fastrlock>=0.3")
# Library -> its wheel without the `-cuNN` suffix, its extra in NVIDIA's `cuda-toolkit`, and its folder up to CUDA 12.
TOOLKIT = {
    "cuda": ("nvidia-cuda-runtime", "cudart", "cuda_runtime"),
    "nvrtc": ("nvidia-cuda-nvrtc", "nvrtc", "cuda_nvrtc"),
    "cublas": ("nvidia-cublas", "cublas", "cublas"),
    "cufft": ("nvidia-cufft", "cufft", "cufft"),
    "curand": ("nvidia-curand", "curand", "curand"),
    "cusolver": ("nvidia-cusolver", "cusolver", "cusolver"),
    "cusparse": ("nvidia-cusparse", "cusparse", "cusparse"),
    "nvjitlink": ("nvidia-nvjitlink", "nvjitlink", "nvjitlink"),
}


@cache
def release(version: str) -> tuple[int, ...]:
    return Version(version).release


def agree(one: str, other: str) -> bool:
    """Whether two versions are the same as far as the shorter one goes."""
    parts = [re.findall(r"\d+", version) for version in (one, other)]
    return all(int(a) == int(b) for a, b in zip(*parts, strict=False))


def check_has_cuda(cell: Cell) -> None:
    needy = [name for name in ("cudnn", "nccl", "cupy") if name in cell.pins]
    if needy and "cuda" not in cell.pins and not cell.is_existing:
        raise BadInput(
            f"{needy[0]} is built for one CUDA release, and none is named. "
            'Add cuda = ["12.4"] under [matrix], or --with cuda==12.4.'
        )


def source_of(cell: Cell) -> str:
    """Where the cell's CUDA libraries come from: `wheels`, `conda` or `image`."""
    if cell.source != "auto":
        return cell.source
    if "cuda" not in cell.pins:
        return "wheels"
    if cell.base != DEFAULT_BASE and "{cuda}" in cell.base:
        return "image"
    return default_source(cell.pins["cuda"])


def default_source(cuda: str) -> str:
    return "wheels" if release(cuda) >= FIRST_WHEELS else "conda"


def archives_of(cell: Cell) -> dict[str, Archive]:
    """The libraries that an archive provides, whatever the cell's `source` says."""
    return {
        archive.library: archive
        for archive in cell.archives
        if archive.library in cell.pins
        and agree(archive.version, cell.pins[archive.library])
        and (archive.cuda is None or agree(archive.cuda, cell.pins.get("cuda", "")))
    }


def libraries_from(cell: Cell, source: str) -> list[str]:
    """Which of `cuda`, `cudnn` and `nccl` the cell takes from that source."""
    if source_of(cell) == source:
        wanted = list(LIBRARIES)
    elif source == "wheels" and source_of(cell) == "image":
        # An image brings the toolkit. It brings cuDNN and NCCL too when its name or its steps mention them.
        recipe = " ".join((cell.base, *cell.apt, *cell.steps))
        wanted = [name for name in LIBRARIES[1:] if f"{{{name}}}" not in recipe]
    else:
        return []
    return [name for name in wanted if name in cell.pins and name not in archives_of(cell)]


def filled(text: str, cell: Cell) -> str:
    """Put the cell's versions in place of `{python}`, `{cuda}` and the like. Other braces are the shell's."""
    values = {"python": cell.python, **cell.pins}
    return re.sub(r"(?<!\$)\{([\w-]+)\}", lambda match: values.get(match[1], match[0]), text)


def cupy_wheel(cupy: str, cuda: str) -> str:
    major, minor = release(cuda)[:2]
    if release(cupy) < (4,):
        return "cupy"  # it has no wheels
    if major >= 12 or ((major, minor) >= (11, 2) and release(cupy) >= (11,)):
        return f"cupy-cuda{major}x"
    return f"cupy-cuda{major}{minor}"


def package_name(name: str, cell: Cell) -> str:
    """The index's name for one of the cell's pins."""
    cuda = cell.pins.get("cuda")
    if cuda is None:
        return name
    if name == "cuda":
        return "cuda-toolkit"
    if name in ("cudnn", "nccl"):
        return f"nvidia-{name}-cu{release(cuda)[0]}"
    if name == "mxnet":
        return "mxnet-cu{}{}".format(*release(cuda)[:2])
    return cupy_wheel(cell.pins[name], cuda) if name == "cupy" else name


@cache
def family(name: str) -> tuple[str, str | None]:
    """`mxnet-cu101` as MXNet for CUDA 10.1, and `cupy-cuda12x` as CuPy for CUDA 12."""
    match = re.fullmatch(r"(mxnet|cupy)-cu(?:da)?(\d+)(\d|x)(?:mkl)?", name)
    return (match[1], f"{match[2]}.{match[3]}".removesuffix(".x")) if match else (name, None)


def toolkit_wheels(cuda: str) -> dict[str, str]:
    """Library -> wheel, for every component of a toolkit. CUDA 13 dropped the suffix."""
    major = release(cuda)[0]
    suffix = f"-cu{major}" if major < 13 else ""
    return {name: wheel + suffix for name, (wheel, _, _) in TOOLKIT.items() if name != "nvjitlink" or major >= 12}


def wheel_folder(library: str, cuda: str) -> str:
    """Where under site-packages a library's wheel puts its `lib` and `include`."""
    if library not in TOOLKIT:
        return f"nvidia/{library}"
    return f"nvidia/{TOOLKIT[library][2]}" if release(cuda) < (13,) else f"nvidia/cu{release(cuda)[0]}"
