"""The Markdown of a large report."""


def test_markdown_of_200_comparisons_is_short_until_it_is_unfolded(large):
    text = (large / "report.md").read_text()
    unfolded = text.partition("<details>")[0]
    assert len(unfolded.splitlines()) < 32 and "**bench0 (cuda" in unfolded.splitlines()[2]
    assert "Geometric mean of the cost over 20 benchmarks: +0.9%" in unfolded
    assert text.count("| same |") == 180 and "<img" not in text.replace("\\<", "")
