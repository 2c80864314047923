"""pip's part of a conda environment, which leaves alone what conda has installed."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from bumpbench.images.lock import CondaPackage
from bumpbench.images.scratch import Scratch

from . import conda
from .uv import listed, uv_log


def left_to_conda(
    natives: Sequence[CondaPackage], requirements: Sequence[str], constraints: Sequence[str]
) -> list[str]:
    """The Python packages that conda provides and that the requirements accept as they are.

    The two name a package differently (`pytorch` is `torch`), so the names are read from the installed environment.
    """
    if not requirements:
        return []
    folder = conda.prefix(natives)
    infos = folder.glob("lib/python*/site-packages/*.*-info")
    provided = {canonicalize_name(info.stem.partition("-")[0]) for info in infos}
    with Scratch() as scratch:
        plan = uv_log(
            *("pip", "install", "--dry-run", f"--python={folder}/bin/python"),
            *listed("--requirements", requirements, Path(scratch)),
            *listed("--constraints", constraints, Path(scratch)),
        )
    replaced = {canonicalize_name(name) for name in re.findall(r"^ [+~] ([\w.-]+)", plan, re.MULTILINE)}
    return sorted(provided - replaced)
