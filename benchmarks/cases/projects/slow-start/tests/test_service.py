from fastapi.testclient import TestClient
from service import app

client = TestClient(app)


def test_echo():
    assert client.post("/v1/record3", json={"f0": "x"}).json()["f0"] == "x"


def test_unknown():
    assert client.get("/v1/nothing").status_code == 404
