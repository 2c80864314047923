"""Stands in for a GPU: the few names of CuPy's that time one, over a real asynchronous OpenCL queue."""

import types

import numpy
import pyopencl

SPIN = "kernel void spin(global uint *x, int n) { uint v = x[0]; while (n--) v = v * v + n; x[0] = v; }"

context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
queue = pyopencl.CommandQueue(context, properties=pyopencl.command_queue_properties.PROFILING_ENABLE)
block = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 4)
spin = pyopencl.Kernel(pyopencl.Program(context, SPIN).build(), "spin")


class ndarray:
    pass


def launch(steps, after=None):
    event = spin(queue, (1,), None, block, numpy.int32(steps), wait_for=after)
    queue.flush()
    return event


class Device:
    id = 0

    def __init__(self, index=None):
        self.synchronize = queue.finish


class Event:
    def record(self):
        self.marker = launch(0)


def get_elapsed_time(begin, end):
    return (end.marker.profile.end - begin.marker.profile.end) / 1e6


cuda = types.SimpleNamespace(Device=Device, Event=Event, get_elapsed_time=get_elapsed_time)
