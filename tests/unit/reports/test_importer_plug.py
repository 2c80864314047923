import pytest

from bumpbench.matrix.errors import BadInput
from bumpbench.reports import importers
from bumpbench.reports.importers.interface import JsonImporter
from bumpbench.reports.importers.reading import Reading, Series


def parse_laps(document):
    if "laps" not in document:
        return None
    return Reading([Series(document["name"], "time", "s", document["laps"])])


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(importers, "IMPORTERS", (JsonImporter("laps", parse_laps), *importers.IMPORTERS))


@pytest.mark.parametrize("reader", ["auto", "laps"])
def test_one_registration_adds_a_format(reader):
    found = importers.read('starting\n{"name": "sort", "laps": [1.5, 2.5]}', reader)
    assert found.series == [Series("sort", "time", "s", [1.5, 2.5])]


def test_a_missing_field_is_named_without_the_importer_checking_for_it():
    with pytest.raises(BadInput, match="looks like laps's, but it has no 'name'"):
        importers.read('{"laps": [1.5]}')


def test_a_named_reader_tries_no_other_format():
    table = "benchmark,value,unit\nsort,2,ms\n"
    assert list(importers.read(table).series[0].values) == [2]
    with pytest.raises(BadInput, match="no results in the format 'laps'"):
        importers.read(table, "laps")
