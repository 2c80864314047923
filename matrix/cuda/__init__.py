"""The CUDA stack: its packages, and which versions work together."""
