import pytest

from bumpbench.reports.markdown import escaped, fenced
from bumpbench.reports.view.figures import difference, percent, scale_for


def test_a_difference_follows_from_the_figures_as_shown():

    scale = scale_for("samples/s", [956.41, 1000])
    assert (scale.show(956.41), scale.show(1000), difference(956.41, 1000, scale)) == ("956.4", "1,000", "−4.4%")


@pytest.mark.parametrize(
    ("seconds", "shown"), [(3.6e-8, "36.00 ns"), (0.00123456, "1.235 ms"), (0.99999, "1,000 ms"), (12.0, "12.00 s")]
)
def test_figures_have_four_digits_in_a_fitting_unit(seconds, shown):
    scale = scale_for("s", [seconds])
    assert f"{scale.show(seconds)} {scale.unit}" == shown


def test_no_difference_has_no_sign():
    assert [percent(ratio) for ratio in (0.9999, 1.034, 8.34)] == ["0.0%", "+3.4%", "+734%"]


def test_text_stays_text_in_markdown():
    assert escaped("a|b `c` <b>\n_d_ time_x") == r"a\|b \`c\` \<b\> \_d\_ time_x"
    assert "@octocat" not in escaped("thanks @octocat")
    assert fenced("echo ```").startswith("````sh\n")
