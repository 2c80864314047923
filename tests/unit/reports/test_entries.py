"""Renderers go by an entry's meaning, never by its wording."""

import pytest

from bumpbench.reports.markdown import markdown_table, templates
from bumpbench.reports.view.blocks import Entry, Table, verdict_entry


def drawn(column, entry):
    return markdown_table(Table([column], [[entry]])).splitlines()[-1].strip("| ")


@pytest.mark.parametrize(
    ("entry", "text", "changed"),
    [
        (verdict_entry("slower", "same"), "**slower**", True),
        (verdict_entry("slower", "same", "accepted"), "slower (accepted)", True),
        (verdict_entry("same", "differs"), "**same, output differs**", True),
        (verdict_entry("same", "unchecked"), "same", False),
        (Entry("11× the time", "slower"), "**11× the time**", True),
        (Entry("failed: shape, output differs", "failed"), "failed: shape, output differs", False),
    ],
)
def test_meaning_decides_what_is_bold_and_what_counts_as_changed(entry, text, changed):
    assert (drawn("verdict", entry), entry.changed) == (text, changed)


def test_a_users_text_is_neither_a_verdict_nor_a_link():
    assert drawn("verdict", "slower") == "slower"
    assert drawn("log", "logs/a.log") == "logs/a.log"
    assert drawn("log", Entry("logs/a.log", "log")) == "[log](logs/a.log)"
    assert drawn("log", Entry("../a.log", "log")) == "../a.log"


def test_a_template_can_use_an_entry_as_a_string():
    template = templates().from_string("{{ v is string }} {{ v == 'slower' }} {{ v | upper }} {{ v.meaning }}")
    assert template.render(v=verdict_entry("slower", "same")) == "True True SLOWER slower"
