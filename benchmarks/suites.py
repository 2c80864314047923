"""Commands, long calls and large suites with known slowdowns. Each reads its release from the package `planted`."""

from planted import write_wheel

SAME, TWIN, SLOW = "2.0.0", "2.0.1", "2.1.0"
PANDAS = "pandas==2.2.3"

# Sized by `units`, so that 100 of them take the wanted time on this machine.
WORK = """
import planted

def unit():
    counts = {{}}
    for number in range({size}):
        counts[number % 17] = counts.get(number % 17, 0) + number * number

def time_work():
    for _ in range(104 if planted.SLOW else 100):
        unit()

if __name__ == "__main__":
    time_work()
"""
SLEEP = "import planted, time\ntime.sleep(0.75 if planted.SLOW else 0.5)\n"
OPERATIONS = [
    "frame.groupby('key')['x'].sum()",
    "frame.groupby('key')['y'].mean()",
    "frame.sort_values('x')",
    "frame['key'].value_counts()",
    "frame.merge(small, on='key')",
    "frame['x'].rolling(20).mean()",
    "frame['text'].str.upper()",
    "frame['text'].str.contains('7')",
    "frame.drop_duplicates('key')",
    "frame[frame['x'] > 0.5]",
    "frame['x'].rank()",
    "frame[['x', 'y']].describe()",
    "pandas.concat([frame, frame])",
    "frame['key'].isin([1, 5, 9])",
    "frame['x'].cumsum()",
    "frame.set_index('key').sort_index()",
    "frame['key'].astype(str)",
    "frame.pivot_table(index='key', values='x')",
    "frame['x'].quantile([0.1, 0.9])",
    "frame.head(300).to_csv()",
]
SLOWED_OPERATIONS = {"time_03_small", "time_07_large", "time_12_small", "time_17_large"}
FRAMES = """
import numpy, pandas, planted

def made(rows):
    chance = numpy.random.RandomState(0)
    keys = chance.randint(100, size=rows)
    return pandas.DataFrame({"key": keys, "x": chance.rand(rows), "y": chance.rand(rows), "text": keys.astype(str)})

frames = {"small": made(1000), "large": made(8000)}
small = pandas.DataFrame({"key": range(100), "z": range(100)})
"""
OPERATION = """
def {name}():
    frame = frames["{size}"]
    for _ in range({repeats}):
        {operation}
"""
SLOWED_FUNCTIONS = {f"time_f{number:03}" for number in range(23, 500, 50)}


def pandas_suite():
    text = FRAMES
    for number, operation in enumerate(OPERATIONS):
        for size in ("small", "large"):
            name = f"time_{number:02}_{size}"
            repeats = "11 if planted.SLOW else 10" if name in SLOWED_OPERATIONS else "10"
            text += OPERATION.format(name=name, size=size, repeats=repeats, operation=operation)
    return text


def many_functions():
    text = "import planted\n"
    for number in range(500):
        name, count = f"time_f{number:03}", 200 + 3 * number
        size = f"{10 * count} if planted.SLOW else {count}" if name in SLOWED_FUNCTIONS else count
        text += f"\ndef {name}():\n    sum(range({size}))\n"
    return text


def write_releases(folder):
    for version in (SAME, TWIN, SLOW):
        write_wheel(folder, "planted", version, f"SLOW = {version == SLOW}\n")
