"""One scontrol that stays, since starting one for each read would cost more than the operations do."""

import itertools
import subprocess


class Reader:
    def __init__(self, cluster):
        self.process = cluster.processes["scontrol"] = subprocess.Popen(
            ["stdbuf", "-oL", "scontrol", "-d", "-o"], env=cluster.env | {"TERM": "dumb"}, text=True, errors="replace",
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        # scontrol keeps its last answer until slurmctld says that it has changed, which it does not after a
        # partition update. A change of flags makes it ask afresh.
        self.flags = {what: itertools.cycle(["all", "hide"]) for what in ("job", "node", "partition")}

    def show(self, what):
        """Empty if slurmctld does not answer."""
        self.process.stdin.write(f"{next(self.flags[what])}\ndetails\nshow {what}\nversion\n")
        self.process.stdin.flush()
        lines = []
        for line in self.process.stdout:
            line = line.removeprefix("scontrol: ")
            if line.startswith(("slurm ", "slurm-")):
                return "".join(lines)
            if line.startswith(("JobId=", "NodeName=", "PartitionName=", "No jobs")):
                lines.append(line)
        raise AssertionError(f"scontrol ended with status {self.process.wait()}")
