"""A matrix file that uses most keys."""

FULL = """
title = "Upgrade"
python = 3.10
packages = ["six==1.16.0", "-r more.txt"]
as_of = 2025-09-01
env = { OMP_NUM_THREADS = 1 }

[matrix]
cuda = [12.1, "12.4"]
cupy = ["13.6.0"]
libs = [{ cudnn = "8.8.1", nccl = "2.18.3" }, { cudnn = "8.9.7", nccl = "2.21.5" }]
env.CUPY_TF32 = ["0", "1"]
param.autotune = [false, true]

[[exclude]]
cuda = "12.1"
param.autotune = true

[[override]]
when = { cudnn = "8.9.7" }
force = ["typing-extensions==4.12.2"]

[compare]
axis = "libs"
threshold = "3%"
budget = "10m"

[[benchmark]]
use = "resnet50"
params = { device = "gpu", batch_size = 128 }
"""
