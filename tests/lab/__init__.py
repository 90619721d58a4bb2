"""A private Slurm cluster with sledger beside it, for the tests, the benchmark and the demo."""
