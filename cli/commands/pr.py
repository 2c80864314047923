"""`bumpbench pr`."""

from dataclasses import replace

from typer import Exit

from bumpbench import options as o


@o.with_option_groups
def command(
    given: o.MeasureOptions, subject: o.BenchmarkOptions, branch: o.BranchOptions, deep: o.Deep = False
) -> None:
    """Compare a branch's dependencies with those of its base, and blame any slowdown."""
    from bumpbench.terminal import refuse_stray_arguments

    refuse_stray_arguments(subject)
    raise Exit(pr(branch, subject, given, deep))


def pr(branch: o.BranchOptions, subject: o.BenchmarkOptions, given: o.MeasureOptions, deep: bool = False) -> int:
    from bumpbench.api.branches import NoChange, branch_matrix, only_the_old_side_failed
    from bumpbench.api.measurement import new_folder
    from bumpbench.api.searches import blame_search
    from bumpbench.images.cache import cache_folder
    from bumpbench.study.measure.suite.mends import BASE_CODE
    from bumpbench.terminal import measure_and_show

    with branch_matrix(branch, subject, given) as matrix:
        if isinstance(matrix, NoChange):
            print(matrix.reason)
            return 0
        out = given.out or new_folder(cache_folder() / "runs")  # `pr` writes nothing into the checkout
        status = measure_and_show(matrix, replace(given, out=out), blame_search(deep))
    from bumpbench.api.github import write_job_summary

    is_of_tests = any(each.tests for each in matrix.benchmarks)  # their first line says it
    if not (branch.base_code or is_of_tests) and only_the_old_side_failed(out):
        print(f"{BASE_CODE}.")
    write_job_summary(out, given.template)
    return status
