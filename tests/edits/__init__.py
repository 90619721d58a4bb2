"""Preflight beside the real reconfigure and restart, for seeded edits under seeded jobs."""
