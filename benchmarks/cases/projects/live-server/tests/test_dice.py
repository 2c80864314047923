import threading

import dice
import pytest
import requests
from werkzeug.serving import make_server


@pytest.fixture(scope="module")
def address():
    server = make_server("127.0.0.1", 0, dice.app)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_rolls(address):
    with requests.Session() as session:
        session.trust_env = False
        assert [session.get(f"{address}/roll").text for _ in range(20)] == ["4"] * 20
