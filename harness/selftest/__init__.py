"""The benchmarks and programs that `bumpbench gpu-check` runs on a real GPU."""
