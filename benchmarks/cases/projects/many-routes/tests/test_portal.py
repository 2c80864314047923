import portal
import pytest


@pytest.fixture
def client():
    return portal.create_app().test_client()


@pytest.mark.parametrize("topic", range(4))
def test_a_page(client, topic):
    assert client.get(f"/topic{topic}/maps/2").data == b"maps 2"
