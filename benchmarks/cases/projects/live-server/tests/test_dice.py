import socket
import threading

import dice
import pytest
from werkzeug.serving import make_server


@pytest.fixture(scope="module")
def address():
    server = make_server("127.0.0.1", 0, dice.app)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield "127.0.0.1", server.server_port
    server.shutdown()


def roll(address):
    """As `ab` does, it reads until the server closes the connection."""
    with socket.create_connection(address) as connection, connection.makefile("rb") as answer:
        connection.sendall(b"GET /roll HTTP/1.0\r\n\r\n")
        return answer.read()[-1:]


def test_rolls(address):
    assert [roll(address) for _ in range(20)] == [b"4"] * 20
