import asyncio

import pytest
import server
from aiohttp import ClientSession, test_utils


@pytest.fixture(scope="module")
def post():
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    site = test_utils.TestServer(server.make_app(), loop=loop)
    loop.run_until_complete(site.start_server(loop=loop))
    client = ClientSession(loop=loop)

    async def call(body):
        return await (await client.post(site.make_url("/price"), json=body)).json()

    yield lambda body: loop.run_until_complete(call(body))
    loop.run_until_complete(client.close())
    loop.run_until_complete(site.close())


def test_prices(post):
    assert [post({"count": n})["total"] for n in range(20)] == list(range(0, 60, 3))
