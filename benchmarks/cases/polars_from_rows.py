"""pola-rs/polars 7926: building a frame row by row, with a given schema."""

import polars

COLUMNS = {f"reading_{number}": polars.Float64 for number in range(25)}
READINGS = [[line / (1 + number) for number in range(25)] for line in range(1200)]


def time_frame():
    return polars.from_records(READINGS, COLUMNS, orient="row", infer_schema_length=None).height
