"""python-attrs/attrs pull 991: wide frozen slotted classes are a little slower to make."""

import attr

Row = attr.make_class("Row", [f"f{i}" for i in range(20)], slots=True, frozen=True)
values = tuple(range(20))


def time_make():
    for _ in range(200):
        row = Row(*values)
    return row.f19
