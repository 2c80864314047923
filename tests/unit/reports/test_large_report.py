"""The Markdown of a large report."""


def test_markdown_of_200_comparisons_is_short_until_it_is_unfolded(large):
    text = (large / "report.md").read_text()
    unfolded = text.partition("<details>")[0]
    assert len(unfolded.splitlines()) < 36 and "**bench0 (cuda" in unfolded.splitlines()[2]
    assert "| overall cost (geometric mean) | all | – | – | +0.9% |" in unfolded
    assert text.count("| same |") == 180 and "<img" not in text.replace("\\<", "")
