"""Measuring groups of cells side by side, on several GPUs or on Slurm."""
