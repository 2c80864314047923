"""redis/redis-py 3692: tasks queue for the pool. The server is this file's own mock, on loopback, 20 ms away."""

import asyncio
import time

import redis.asyncio


class Mock(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        asyncio.get_running_loop().call_later(0.02, self.transport.write, b"+OK\r\n" * data.count(b"*"))


async def burst():
    server = await asyncio.get_running_loop().create_server(Mock, "127.0.0.1", 0)
    client = redis.asyncio.Redis(host="127.0.0.1", port=server.sockets[0].getsockname()[1])

    async def one(i):
        start = time.perf_counter()
        await client.set(f"k{i}", "v")
        return time.perf_counter() - start

    waits = await asyncio.gather(*map(one, range(20)))
    await client.aclose()
    server.close()
    return waits


async def time_burst():
    return len(await burst())
