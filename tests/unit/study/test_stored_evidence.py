"""A report from a run's folder equals the run's own, whatever the names and outputs hold, and no secret is kept."""

import errno
import os
import random
import tempfile
from pathlib import Path

import pytest

from bumpbench import api
from bumpbench.harness.outputs import describe
from bumpbench.images import cleaning
from bumpbench.images.scratch import MARK, Scratch
from bumpbench.matrix.secrets import masked, redacted
from bumpbench.reports.files import write_reports
from bumpbench.reports.merging import Study
from bumpbench.reports.sources import ledger_samples
from bumpbench.study.results.findings import findings
from bumpbench.study.results.gate import exit_status
from bumpbench.study.store.folder import RunFolder, as_stored, write_whole
from bumpbench.study.store.ledger import Ledger
from bumpbench.study.store.records import CellRecord, Check, End, Round, RoundSide, Session, Trial

SIDES = ("old", "new")
SECRET = "opensesame"
URLS = [
    "https://me:{}@data.example/set.csv",
    "https://{}@data.example",
    "https://me:a/{}@data.example/set.csv",
    "https://me:{}/a@data.example/set.csv",
    "https://me:12/{}@data.example/set.csv",
    "https://me:a@b/{}@data.example/set.csv",
    "https://me@corp.example:a#b?{}@data.example/",
    "postgresql://me:ä/{}@db/table",
    "redis://:{}@10.0.0.1:6379/0",
    "jdbc:sqlserver://db.example;user=me;password={}",
    "https://data.example/set?token={}&page=2",
    "https://data.example/set?accessKey={}",
    "https://data.example/set?page=2&code={}",
    "https://data.example/set?AWSAccessKeyId={}",
    "https://data.example/set#access_token={}",
    "https://data.example/t/{}/linux-64",
    "https://data.example/go?to=https://me:{}@other.example/",
    "https://data.example/go?to=https://other.example/?pwd={}",
    "https://data.example/go?to=https://other.example/a&token={}",
    "https://data.example/a,https://me:{}@other.example/b",
]
ODD = ["", "a,b", "%M", "%m", "#1", "é", "\x1b[31m", "\x9b", '"', "\\", "<b>", "a\nb", "=1+1", "x" * 300, "[1]", "💥"]


@pytest.mark.parametrize("url", URLS)
def test_masking_hides_a_secret_keeps_two_apart_and_can_be_repeated(url):
    one, other = (masked(url.format(SECRET + end)) for end in "12")
    assert SECRET not in one + redacted(url.format(SECRET))
    assert one != other
    assert masked(one) == redacted(one) == one


def test_a_long_list_of_addresses_is_masked_to_its_end():
    assert SECRET not in masked("https://data.example/a," * 5000 + URLS[0].format(SECRET))


def odd_records(chance, folder):
    """Names and outputs come in pairs that differ only in their secret."""
    url, odd = chance.choice(URLS), chance.choice(ODD)
    texts = [f"{url.format(f'{SECRET}{n}')} {odd}" for n in range(2)] + chance.sample(ODD, 2)
    names = [f"Get.time_url({text!r})" for text in texts]
    values = [*texts, texts[0] * 9, texts[0].encode(), {texts[0]: 1}, {texts[1]: 1}, "\ud800", float("nan"), None]
    machine = {"host": "h", "cpu": "c", "cores": 1, "memory_gib": 1, "system": "s", "gpus": [], "driver": None}
    yield Session(
        **dict.fromkeys(("title", "command", "started", "backend"), "x"),
        fresh=True,
        method=2,
        machine=machine,
        notes=(),
        tolerances={},
        fingerprints={},
        axes=("v",),
        compare_axis="v",
        cells={side: {"v": side} for side in SIDES},
        groups=(SIDES,),
        threshold=0.02,
        memory_threshold=0.1,
        thresholds={chance.choice(names): 0.9},
        accept={chance.choice(names): 3.0},
    )
    for side in SIDES:
        definition = {"pins": {}, "packages": [], "params": {}}
        yield CellRecord(id=side, status="ok", definition=definition, packages={}, notes=())
    facts = dict.fromkeys(("seconds", "first_call", "start_seconds"), 0.01)
    facts |= dict.fromkeys(("warm_calls", "peak_memory", "available_memory"), 0)
    facts |= dict.fromkeys(("threaded", "gpu", "single"), False)
    for name in names:
        outputs = chance.choices([[chance.choice(values)] * 2, texts[:2], chance.sample(values, 2)], [12, 1, 1])[0]
        for side, output in zip(SIDES, outputs, strict=True):
            yield Trial(cell=side, benchmark=name, outputs=(describe(output),), settings={"url": texts[0]}, **facts)
        if chance.random() < 0.1:
            log = folder.write_log("new", name, f"OSError: {texts[0]}")
            yield Check(cell="new", benchmark=name, status="failed", reason=f"OSError: {texts[1]}", log=log)
            continue
        costs = {"old": 1, "new": chance.choice([1, 1, 1, 1, 0.5, 1.5])}
        for _ in range(10):
            seconds = {side: tuple(cost * chance.gauss(1, 0.002) for _ in range(4)) for side, cost in costs.items()}
            sides = {side: RoundSide(calls=1, seconds=seconds[side], waited=(0,) * 4, metrics={}) for side in SIDES}
            yield Round(benchmark=name, elapsed=1.0, schedule="turns", cells=sides)
    yield End(False, ())


def verdicts(found):
    return [(masked(c.benchmark), c.verdict, c.output, c.accepted, c.threshold, c.high) for c in found.comparisons]


def test_a_report_from_the_folder_is_the_runs_own_and_no_file_has_a_secret(tmp_path):
    statuses = set()
    for seed in range(40):
        folder, ledger = RunFolder(tmp_path / str(seed)), Ledger()
        folder.create()
        records = list(odd_records(random.Random(seed), folder))
        for record in records:
            folder.append(record)
            ledger.add(record)
        own, again = findings(ledger), api.load(folder.path).findings
        write_reports(Study(own, ledger_samples(ledger)), folder.path, run=folder.path)
        assert verdicts(again) == verdicts(own), seed
        assert again == findings(Ledger(map(as_stored, records))), seed
        for strict in (False, True):
            assert exit_status(again, True, strict=strict) == exit_status(own, True, strict=strict), seed
        statuses.add(exit_status(own, True))
        for file in (path for path in folder.path.rglob("*") if path.is_file()):
            text = file.read_text(encoding="utf-8")
            assert SECRET[:5] not in file.name + text, (seed, file.name)
            assert file.suffix not in (".md", ".html") or not {"\x1b", "\x9b"} & set(text), (seed, file.name)
    assert statuses == {0, 1, 3}


def test_a_full_disk_leaves_no_draft(tmp_path, monkeypatch):
    def fill(path, text, **_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(Path, "write_text", fill)
    with pytest.raises(OSError, match="full"):
        write_whole(tmp_path / "report.md", "whole")
    assert list(tmp_path.iterdir()) == []


def test_the_next_start_removes_the_draft_of_a_killed_run(tmp_path):
    RunFolder(tmp_path).create()
    for name in (".report.md.12.draft", ".mine.draft"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    RunFolder(tmp_path).create()
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mine.draft", "run.json"]


def test_clean_removes_only_the_scratch_folders_of_ended_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("BUMPBENCH_CACHE", str(tmp_path / "cache"))
    in_use, killed, users = Scratch(), tmp_path / "bumpbench-killed", tmp_path / "bumpbench-checkout"
    killed.mkdir(), users.mkdir(), (killed / MARK).touch()
    assert cleaning.remove_files(dry_run=False).scratch == 1
    assert set(tmp_path.iterdir()) == {Path(in_use.name).parent, users}
    in_use.cleanup()
    assert list(tmp_path.iterdir()) == [users]
