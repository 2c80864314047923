from pkgutil import resolve_name

import pytest

from bumpbench.images.backends.registry import BACKENDS, choose_backend
from bumpbench.matrix.errors import BadInput
from bumpbench.matrix.model import Matrix


@pytest.mark.parametrize("name", BACKENDS)
def test_every_registration_names_a_function(name):
    assert callable(resolve_name(f"bumpbench.images.backends.{BACKENDS[name]}"))


def test_an_unknown_backend_is_refused_with_the_nearest_name():
    with pytest.raises(BadInput, match="Did you mean 'docker'"):
        choose_backend("dokcer", Matrix("title", "file", {}, (), (), None))
