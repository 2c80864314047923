"""What a process really has: packages, libraries, memory and GPUs."""
