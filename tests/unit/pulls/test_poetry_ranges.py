"""Poetry's version ranges as standard specifiers."""

from bumpbench.pulls.projects import poetry_range


def test_poetry_ranges():
    written = "^1.2.3", "^0.4", "~1.2.3", "1.2", "*", ">= 1, < 2"
    assert list(map(poetry_range, written)) == [">=1.2.3,<2", ">=0.4,<0.5", ">=1.2.3,<1.3", "==1.2", "", ">=1,<2"]
