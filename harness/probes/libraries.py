"""The CUDA and BLAS libraries mapped into this process, each asked for its own version."""

import ctypes
import glob
import os
import re
import sys
from typing import Any, Callable, Dict, Iterable, List, Optional, Tuple

Reader = Callable[[Any], Optional[str]]


def _dotted(*parts: int) -> str:
    return ".".join(map(str, parts))


def decode_version(number: int) -> str:
    """cuDNN before 9 and NCCL before 2.9 count the major version in thousands, later ones in ten thousands."""
    major, rest = divmod(number, 10000 if number >= 10000 else 1000)
    return _dotted(major, *divmod(rest, 100))


def _integers(library: Any, function: str, count: int, *leading: int) -> Optional[List[int]]:
    values = [ctypes.c_int(0) for _ in range(count)]
    failed = getattr(library, function)(*leading, *map(ctypes.byref, values))
    return None if failed else [value.value for value in values]


def _runtime(library: Any) -> Optional[str]:
    found = _integers(library, "cudaRuntimeGetVersion", 1)  # old runtimes refuse without a driver
    return _dotted(found[0] // 1000, found[0] % 1000 // 10) if found else None


def _pair(function: str) -> Reader:
    def read(library: Any) -> Optional[str]:
        found = _integers(library, function, 2)
        return _dotted(*found) if found else None

    return read


def _properties(function: str) -> Reader:
    def read(library: Any) -> Optional[str]:
        found = [_integers(library, function, 1, which) for which in range(3)]
        return _dotted(*(part[0] for part in found if part)) if all(found) else None

    return read


def _cudnn(library: Any) -> Optional[str]:
    library.cudnnGetVersion.restype = ctypes.c_size_t
    return decode_version(library.cudnnGetVersion())


def _nccl(library: Any) -> Optional[str]:
    found = _integers(library, "ncclGetVersion", 1)
    return decode_version(found[0]) if found else None


def _openblas(library: Any) -> Optional[str]:
    for name in ("{}openblas_get_config{}".format(a, b) for a in ("", "scipy_") for b in ("", "64_", "_64")):
        if hasattr(library, name):
            getattr(library, name).restype = ctypes.c_char_p
            return _first_number(getattr(library, name)())
    return None


def _mkl(library: Any) -> Optional[str]:
    text = ctypes.create_string_buffer(256)
    library.MKL_Get_Version_String(text, len(text))
    return _first_number(text.value)


def _first_number(text: bytes) -> Optional[str]:
    match = re.search(r"\d+(\.\d+)+", text.decode(errors="replace"))
    return match.group() if match else None


# For each name used in reports: the stem of the library's file, and the function that reads its version.
KNOWN: Dict[str, Tuple[str, Reader]] = {
    "cuda": ("libcudart", _runtime),
    "nvjitlink": ("libnvJitLink", _pair("nvJitLinkVersion")),
    "nvrtc": ("libnvrtc", _pair("nvrtcVersion")),
    "cublas": ("libcublas", _properties("cublasGetProperty")),
    "cufft": ("libcufft", _properties("cufftGetProperty")),
    "curand": ("libcurand", _properties("curandGetProperty")),
    "cusparse": ("libcusparse", _properties("cusparseGetProperty")),
    "cusolver": ("libcusolver", _properties("cusolverGetProperty")),
    "cudnn": ("libcudnn", _cudnn),
    "nccl": ("libnccl", _nccl),
    "openblas": (r"lib(?:scipy_)?openblas\w*", _openblas),
    "mkl": ("libmkl_rt", _mkl),
}


def _mapped_paths() -> List[str]:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        return sorted({line.split(None, 5)[5].strip() for line in maps if ".so" in line})


def _wheel_folders() -> List[str]:
    """Patterns for the folders in which NVIDIA's wheels and PyTorch keep their libraries."""
    inside = (("nvidia", "*", "lib"), ("torch", "lib"))
    return [os.path.join(glob.escape(entry), *parts) for entry in sys.path for parts in inside]


def shadowed_copy(path: str) -> Optional[str]:
    """The installed wheel's copy of this library, if the loader took this one from outside the environment."""
    soname = re.match(r".*?\.so\.\d+", os.path.basename(path))
    if not soname or any(path.startswith(os.path.join(os.path.realpath(entry), "")) for entry in _site_folders()):
        return None
    copies = [copy for folder in _wheel_folders() for copy in glob.glob(os.path.join(folder, soname.group()))]
    return copies[0] if copies and path not in map(os.path.realpath, copies) else None


def _site_folders() -> List[str]:
    return [entry for entry in sys.path if entry.endswith("-packages")]


def mapped() -> List[Dict[str, Any]]:
    """One entry for each mapped file: two copies of a library are two entries.

    ``own`` says that the file lies in a folder that was installed for this cell. ``shadows`` is the
    installed copy in whose place it was loaded, if any.
    """
    paths = _mapped_paths()
    own = [os.path.realpath(folder) for folder in os.environ.get("BUMPBENCH_LIBRARIES", "").split(":") if folder]
    found = []
    for name, (stem, read) in KNOWN.items():
        # Wheel builders add a hash to the libraries that they bundle.
        pattern = re.compile(stem + r"(?:-(?!builtins)[\w.-]+?)?\.so(?:\.([\d.]+))?$")
        for path in paths:
            match = pattern.match(os.path.basename(path))
            if not match:
                continue
            try:
                version = read(ctypes.CDLL(path))
            except (OSError, AttributeError):
                version = None
            # `.so.12`, and the `.so.11.0` of every CUDA 11, are ABI numbers and not versions.
            in_name = match.group(1) if re.match(r"\d+\.\d+\.|(8|9|10)\.\d", match.group(1) or "") else None
            is_own = os.path.dirname(path) in own
            entry: Dict[str, Any] = {
                "name": name,
                "version": version or in_name,
                "path": path,
                "own": is_own,
                "shadows": None,
            }
            # cuDNN's own file only opens its parts, and the loader may take those from another folder.
            parts = [each for each in paths if os.path.basename(each).startswith(stem + "_")]
            for file in (path, *parts):
                if os.path.dirname(file) not in own and shadowed_copy(file):
                    entry.update(path=file, own=False, shadows=shadowed_copy(file))
                    break
            found.append(entry)
    return found


def blas_threads() -> int:
    """The largest number of threads that any loaded BLAS would use, or 0 if none is loaded."""
    names = ["{}openblas_get_num_threads{}".format(a, b) for a in ("", "scipy_") for b in ("", "64_", "_64")]
    libraries = [ctypes.CDLL(library["path"]) for library in mapped() if library["name"] in ("openblas", "mkl")]
    asked = [getattr(library, name, None) for library in libraries for name in (*names, "MKL_Get_Max_Threads")]
    return max([int(ask()) for ask in asked if ask], default=0)


def find(name: str) -> str:
    """The file that the loader would take: the cell's own folders come first, then the system's."""
    return _find_file(KNOWN[name][0])


def find_cupti() -> str:
    """A process can hold only one CUPTI, so a copy that is loaded already comes first."""
    loaded = [path for path in _mapped_paths() if re.match(r"libcupti[.-]", os.path.basename(path))]
    toolkit = os.environ.get("CUDA_PATH") or os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    places = [os.path.join(glob.escape(toolkit), folder) for folder in ("lib64", "extras/CUPTI/lib64")]
    return loaded[0] if loaded else _find_file("libcupti", places)


def _find_file(stem: str, last_folders: Iterable[str] = ()) -> str:
    folders = [glob.escape(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    # NVIDIA's wheels may also have come as another package's dependency.
    for folder in (*folders, *_wheel_folders(), *last_folders):
        files = glob.glob(os.path.join(folder, stem + ".so*"))
        if files:
            return max(files, key=len)
    from ctypes.util import find_library

    return find_library(stem[3:]) or stem + ".so"


def open_all(names: Iterable[str]) -> Dict[str, str]:
    """Load the named libraries. Returns the loader's message for each that failed."""
    errors = {}
    for name in KNOWN:
        if name not in names:
            continue
        try:
            ctypes.CDLL(find(name))
        except OSError as error:
            errors[name] = str(error)
    return errors
