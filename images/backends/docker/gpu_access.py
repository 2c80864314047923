"""Whether an engine can give a container this machine's GPUs. Asked before anything is built."""

from contextlib import suppress

from docker.errors import APIError

from bumpbench.images.errors import CellError
from bumpbench.matrix.model import Matrix

from .backend import DockerBackend
from .containers import gpu_options

# Ends with 1 in a container that has no GPU's device file: of Linux, of WSL, or of a Jetson.
HAS_GPU = ["test", "-e", "/dev/nvidiactl", "-o", "-e", "/dev/dxg", "-o", "-e", "/dev/nvmap"]
DROPPED = (
    "the engine took the request for a GPU and gave the container none. Podman needs version 5.4 or later, "
    "and cdi = true under [gpu]"
)


def gpu_refusal(backend: DockerBackend, matrix: Matrix) -> str | None:
    """Starts a container that looks for its GPU. Without the Container Toolkit, the engine refuses that at once."""
    given, api = backend.surroundings, backend.client.api
    cell = next((cell for cell in matrix.cells if cell.status == "ok" and not cell.interpreter), None)
    if not given.gpus or cell is None:
        return None
    try:
        image = backend.base(cell).name
    except CellError:  # the cell will say so itself
        return None
    options = api.create_host_config(network_mode="none", **gpu_options(given.access, given.gpus, given.memlock))
    container = None
    try:
        container = api.create_container(image, HAS_GPU[1:], entrypoint=HAS_GPU[:1], host_config=options)["Id"]
        api.start(container)
        if api.wait(container)["StatusCode"] == 1:
            return DROPPED
    except APIError as error:
        if any(word in str(error.explanation).lower() for word in ("device driver", "cdi", "nvidia", "gpu")):
            return (
                f"the engine cannot give a container a GPU ({error.explanation}). Install the NVIDIA Container "
                "Toolkit, or set devices = [] under [gpu] to do without"
            )
    finally:
        if container:
            with suppress(APIError):
                api.remove_container(container, force=True, v=True)
    return None
