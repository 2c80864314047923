"""ultrajson/ultrajson 392: dumps keeps a reference to each key and value of a dict."""

import ujson


def dump_many(count):
    return sum(len(ujson.dumps({f"key-{i}-{j}": f"text {i + j}" for j in range(10)})) for i in range(count))


def peakmem_dumps():
    return dump_many(20000)
