"""Whether an engine can give a container this machine's GPUs. Asked before anything is built."""

from contextlib import suppress

from docker.errors import APIError

from bumpbench.images.errors import CellError
from bumpbench.matrix.model import Matrix

from .backend import DockerBackend
from .containers import gpu_options


def gpu_refusal(backend: DockerBackend, matrix: Matrix) -> str | None:
    """Starts a container that does nothing. Without the Container Toolkit, the engine refuses that at once."""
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
        container = api.create_container(image, entrypoint=["true"], host_config=options)["Id"]
        api.start(container)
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
