"""What runs on the machine with the GPU. It may count on NumPy and on nothing else."""
