"""The mend that is named for a missing module."""

from bumpbench.harness.protocol import with_package_hint


def test_pkg_resources_comes_from_a_setuptools_that_does_not_warn_of_it():
    assert with_package_hint("No module named 'pkg_resources'").endswith("--with 'setuptools<67'")
