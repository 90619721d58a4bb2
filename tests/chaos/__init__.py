"""Random operations on real Slurm, with an oracle of their own that judges sledger."""
