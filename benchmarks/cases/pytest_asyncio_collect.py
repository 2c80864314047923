"""pytest-dev/pytest-asyncio 997: for `pytest --collect-only`, a module of many fixtures and tests."""

import pytest

globals().update({f"resource_{number}": pytest.fixture(lambda: None) for number in range(350)})
globals().update({f"test_case_{number}": lambda: None for number in range(1600)})
