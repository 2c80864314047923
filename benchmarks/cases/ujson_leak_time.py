"""ultrajson/ultrajson 392, with only an ordinary timing benchmark: about 1 kB leaks in a call."""

import ujson


def time_dumps():
    return len(ujson.dumps({f"key-{j}": f"text {j}" for j in range(10)}))
