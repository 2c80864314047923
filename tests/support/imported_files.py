"""Made-up result files of other tools."""

CLEAN = """benchmark,cuda,libs,value,unit
LSTM,12.10,old,1051.06692,samples/s
LSTM,12.10,new,1005.25185,samples/s
LSTM,9.0,old,2821.9832,samples/s
LSTM,9.0,new,2831.54405,samples/s
"""


CAFFE = """name: "AlexNet"
I1225 1 caffe.cpp:1] Average Forward pass: 40 ms.
I1225 1 caffe.cpp:1] Average Backward pass: 80.5 ms.
I1225 1 caffe.cpp:1] Average Forward-Backward: 1.21e+02 ms.
"""
TORCH = "ModelType: AlexNet\tKernels: cudnn\tInput shape: 8x3\nc :Forward: 20\nc :Backward: 40\nc :TOTAL: 60.5\n"


def google_row(kind, time, **others):
    return {"name": "f", "run_type": kind, "real_time": time, "cpu_time": time / 2, "time_unit": "ms", **others}


NVBENCH_SUMMARY = {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "0.25"}]}
NVBENCH_STATES = [
    {"name": "N=1", "summaries": [NVBENCH_SUMMARY]},
    {"name": "N=2", "summaries": None, "is_skipped": True},
]
