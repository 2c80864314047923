"""From a trace in the format of PyTorch's profiler to the tables of `explain`."""

import pytest

from bumpbench.harness import kernels
from bumpbench.reports.view.blocks import Table
from bumpbench.reports.view.kernels import kernel_parts, kernel_sentence
from bumpbench.study.search.kernels import Trace, compare_traces
from bumpbench.study.store.records import parse_as

START = 7376383457086.139
CUDNN = "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc_execute_kernel__5x_cudnn"
UNFOLD = "void at::native::vol2col_kernel<c10::BFloat16>(long, c10::BFloat16 const*, int, int)"
RELU = "void at::native::vectorized_elementwise_kernel<4, relu>(int)"
UPLOAD = "Memcpy HtoD (Pageable -> Device)"


def event(category, name, start, length, stream=7):
    arguments = {"device": 0, "context": 1, "stream": stream, "correlation": 41}
    place = {"pid": 0, "tid": stream, "ts": START + start}
    return {"ph": "X", "cat": category, "name": name, **place, "dur": length, "args": arguments}


def traced(*events, calls=1):
    others = [
        event("cuda_runtime", "cudaLaunchKernel", 0, 9000),
        event("gpu_user_annotation", "step", 0, 9000),
        {"ph": "f", "id": 41, "pid": 0, "tid": 7, "ts": START, "cat": "ac2g", "name": "ac2g", "bp": "e"},
        {"name": "process_name", "ph": "M", "ts": START, "pid": 0, "tid": 0, "args": {"name": "python"}},
    ]
    activities = kernels.from_chrome_trace({"schemaVersion": 1, "traceEvents": [*others, *events]})
    return parse_as(Trace, kernels.summary(activities, calls))


def test_overlapping_streams_count_once_and_gaps_are_not_the_devices():
    trace = traced(
        event("kernel", RELU, 400, 100),
        event("kernel", CUDNN, 0, 100),
        event("kernel", RELU, 20, 30, stream=13),
        event("gpu_memset", "Memset (Device)", 90, 60),
        calls=2,
    )
    assert (trace.busy, trace.idle) == pytest.approx((125e-6, 125e-6), abs=1e-8)
    assert {entry.name: entry.count for entry in trace.entries} == {CUDNN: 0.5, RELU: 1, "Memset": 0.5}


def test_the_kernels_that_appeared_vanished_and_slowed_are_named():
    old = traced(event("gpu_memcpy", UPLOAD, 0, 50), event("kernel", CUDNN, 50, 1000), event("kernel", RELU, 1050, 100))
    unfolding = [event("kernel", UNFOLD, start, 2000) for start in (50, 2250)]
    new = traced(event("gpu_memcpy", UPLOAD, 0, 50), *unfolding, event("kernel", RELU, 4250, 300))
    work = compare_traces([old], [new])
    totals, changes = (part.rows for part in kernel_parts(work) if isinstance(part, Table))
    assert totals == [
        ["kernels", "+3.200", "4.300", "1.100", "2 → 3"],
        ["copies and fills", "+0.000", "0.050", "0.050", "1"],
        ["launch gaps", "+0.200", "0.200", "0.000", ""],
    ]
    assert [(row[0][:14], *row[1:3], row[-1]) for row in changes] == [
        ("vol2col_kernel", "appeared", "+4.000", "0 → 2"),
        ("vectorized_ele", "slowed", "+0.200", "1"),
        ("sm90_xmma_fpro", "vanished", "−1.000", "1 → 0"),
    ]
    assert kernel_sentence("conv3d", work, "slower").startswith("In conv3d, the kernel vol2col_kernel")


def test_no_kernel_is_blamed_for_wider_gaps():
    old, new = (traced(event("kernel", RELU, 0, 100), event("kernel", RELU, at, 100 + at / 50)) for at in (100, 900))
    assert kernel_sentence("step", compare_traces([old], [new]), "slower") == ""


def test_a_side_that_cannot_be_traced_is_said_so():
    work = compare_traces([traced(event("kernel", RELU, 0, 1))], [Trace(problem="the cell has no CUPTI")])
    assert list(kernel_parts(work)) == ["The GPU's kernels are not shown: the cell has no CUPTI."]
