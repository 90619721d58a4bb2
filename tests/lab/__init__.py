"""A private Slurm cluster with sledger beside it, for the tests, the benchmark and the demo."""


class Unavailable(Exception):
    """This machine cannot give what a scenario needs, so it is skipped."""
