"""Rehearsal at a site that is not the lab."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from lab.cluster import GRES, HARDWARE, RELEASE, Cluster, needs_plugins, wait_for
from lab.limits import LimitsCluster
from lab.offline import BUILD
from lab.sandbox import Held, configure, details, hurt, rehearse, status_of, wrap_bwrap
from lab.sidecar import install
from lab.site import HOST, private_site
from scenario import expect, expect_in, skip_unless

USERS = {"slurmadm": 64100, "alice": 64101, "bob": 64102}
LUA = "function slurm_job_submit(job) job.comment = 'seen' return slurm.SUCCESS end\nfunction slurm_job_modify() return slurm.SUCCESS end"


def as_user(name):
    return ["setpriv", f"--reuid={USERS[name]}", f"--regid={USERS[name]}", "--clear-groups"]


def on_host(name):
    return ["unshare", "--uts", "sh", "-ec", f'echo {name} > /proc/sys/kernel/hostname; exec "$@"', "sh"]


class AtSite:
    """Mixed into a cluster: SlurmUser is in the directory, and no address is in slurm.conf."""

    def settle(self, names):
        for name, uid in USERS.items():
            names.add_user(name, uid)
        names.add_group("physics", 64200, "alice", "bob")
        for i, name in enumerate(["ctl2", "login", "roamer", *self.nodes]):
            names.add_host(name, f"127.0.1.{i + 1}")
        self.settings |= {"SlurmUser": "slurmadm", "SlurmctldHost": HOST, "CommunicationParameters": None}
        shutil.chown(self.dir, "slurmadm")
        return self

    def node_lines(self):
        return [f"NodeName={name} Port={self.port + 1 + i} {HARDWARE} Gres={GRES}" for i, name in enumerate(self.nodes)]

    def start_controller(self, seconds=30):
        shutil.chown(self.dir / "state", "slurmadm")
        super().start_controller(seconds)

    def submit_as(self, user, options):
        return int(self.run(*as_user(user), "sbatch", "--parsable", "-o", "/dev/null", *options.split(), "--wrap", "exec sleep 600"))

    def candidate(self, old, new):
        text = (self.dir / "slurm.conf").read_text()
        assert old in text
        return "--slurm-conf", self.write("candidate.conf", text.replace(old, new))


class PlainSite(AtSite, Cluster):
    pass


class FullSite(AtSite, LimitsCluster):
    def write_dbd_config(self):
        super().write_dbd_config()
        path = self.dir / "slurmdbd.conf"
        path.write_text(path.read_text().replace("SlurmUser=root", "SlurmUser=slurmadm"))
        shutil.chown(path, "slurmadm")


def slurms_own_hazards(cluster):
    """Before 23.02 a reconfigure really does miscount the jobs of a dynamic node."""
    return ["dynamic_node_jobs_doubled"] if RELEASE < 2302 and "roamer" in cluster.processes else []


def expect_all_well(cluster, *words, **options):
    status, result = rehearse(cluster, *words, **options)
    wanted = slurms_own_hazards(cluster)
    told = [finding["defect"] for finding in result["findings"]]
    assert (status, told) == (len(wanted), wanted) and result["rehearsal"]["rehearsed"], (status, result)
    return result


def expect_slurm_user_can_rehearse(cluster):
    """Or is told why not, where only root may make namespaces."""
    options = {"wrapper": as_user("slurmadm"), "program": install(cluster) / "bin/sledger"}
    if subprocess.run([*as_user("slurmadm"), "unshare", "--user", "true"], capture_output=True).returncode == 0:
        expect_all_well(cluster, **options)
    else:
        expect_in("Run as root, or allow user namespaces", rehearse(cluster, **options)[1])
    expect_in("alice is neither root nor SlurmUser", rehearse(cluster, **options | {"wrapper": as_user("alice")})[1])


def test_directory_dns_backup_database_and_scripts():
    skip_unless(RELEASE >= 2205, "dynamic nodes came with 22.05")
    needs_plugins("job_submit_lua")
    with private_site() as names:
        cluster = FullSite(
            accounts=["add qos long", "add account physics GrpJobs=3 QOS=normal,long", "add user alice,bob Account=physics"],
            partitions=["main Nodes=ALL Default=YES AllowGroups=physics AllowQos=normal,long"], MaxNodeCount=8, TreeWidth=65533,
            JobCompType="jobcomp/filetxt", JobCompLoc="{dir}/completed", JobSubmitPlugins="lua", SlurmctldTimeout=60).settle(names)
        cluster.settings["SlurmctldHost"] += "\nSlurmctldHost=ctl2"
        cluster.settings["CommunicationParameters"] = "NoCtldInAddrAny"
        cluster.write("job_submit.lua", LUA)
        cluster.write("backup.pid", "")
        with cluster:
            rehearsals = configure(cluster)
            own_pid_file = ["unshare", "--mount", "sh", "-ec", 'mount --bind backup.pid slurmctld.pid; exec "$@"', "sh"]
            cluster.spawn_controller("backup", *own_pid_file, *on_host("ctl2"))
            wait_for("the backup", lambda: cluster.attempt("scontrol", "ping").stdout.count("is UP") == 2)

            # This node and its address are only in the saved state.
            (cluster.dir / "spool-roamer").mkdir()
            roamer = cluster.spawn("roamer", *on_host("roamer"), "slurmd", "-D", "-Z", "--conf", "RealMemory=2000")
            wait_for("the dynamic node", lambda: roamer.poll() is not None or "IDLE" in cluster.node("roamer", "State"))
            assert roamer.poll() is None, (cluster.dir / "roamer.out").read_text()
            cluster.scontrol("update NodeName=roamer NodeAddr=roamer")
            cluster.scontrol("create reservation Reservation=course StartTime=now Duration=60 Nodes=n2 Users=bob")
            cluster.scontrol("create reservation Reservation=later StartTime=now+1day Duration=60 Nodes=n1 Groups=physics")
            jobs = [cluster.wait_job(cluster.submit_as(user, f"-t 30 {options}"), "RUNNING")
                    for user, options in [("alice", "-w n1 --gres=gpu:2 -q long"), ("bob", "--reservation=course"), ("alice", "-w roamer")]]
            jobs += [cluster.submit_as("bob", "-t 30 --reservation=later"), cluster.submit_as("alice", "-t 30")]
            wait_for("the limit", lambda: "AssocGrpJobsLimit" in cluster.scontrol(f"show job {jobs[-1]}"))

            keep_hosts = "open('{dir}/hosts', 'w').write(open(words[words.index('--bind') + 1] + '/etc/hosts').read())"
            expect_all_well(cluster, env=wrap_bwrap(cluster, keep_hosts))
            asked = {"n1", "n2", "roamer"} if RELEASE >= 2411 else {"n1", "n2"}  # 22.05 looks it up later
            expect(asked - set((cluster.dir / "hosts").read_text().split()), set())
            held = Held(cluster)
            expect(status_of(held.copy)["Uid"].split(), [str(USERS["slurmadm"])] * 4)
            expect(held.scontrol("-o show reservation").count("ReservationName="), 2)
            expect_in("UserName=alice(64101)", held.scontrol("-o show assoc_mgr flags=assoc"))
            expect(held.finish()[0], len(slurms_own_hazards(cluster)))
            for host in "ctl2", "login":
                expect_all_well(cluster, wrapper=on_host(host))
            expect_slurm_user_can_rehearse(cluster)

            status, result = rehearse(cluster, *cluster.candidate("PartitionName=main", "PartitionName=other"))
            expect((status, hurt(result)), (2, jobs))
            expect((cluster.dir / "completed").read_text(), "")
            # A node that DNS does not know is unknown to the copy too. A DNS that is down tells nothing.
            n1 = names.records.pop("n1.site.test")
            held = Held(cluster)
            expect(re.findall(r'Unable to resolve "(\w+)"', held.log())[:1], ["n1"])
            held.finish()
            names.records["n1.site.test"] = n1
            cluster.write("/etc/hosts", f"127.0.0.1 localhost {HOST}\n127.0.1.1 ctl2")
            cluster.write("/etc/passwd", Path("/etc/passwd").read_text() + "slurmadm:x:64100:64100::/:/bin/sh")
            names.failing = True
            expect_in("when DNS and the user directory answer", rehearse(cluster)[1])
            names.failing = False

            # slurmctld's own cache of slurmdbd knows neither QOS.
            cluster.sacctmgr("add qos fresh")
            expect_all_well(cluster, *cluster.candidate("PartitionName=main", "PartitionName=new Nodes=n1 QOS=fresh\nPartitionName=main"))
            status, result = rehearse(cluster, *cluster.candidate("AllowQos=", "QOS=frseh AllowQos="))
            assert status == 2 and "invalid qos (frseh)" in details(result), result
            # Nor does it know this user, whose jobs must not look lost.
            names.add_user("carol", 64103)
            USERS["carol"] = 64103
            names.add_group("physics", 64200, "alice", "bob", "carol")
            cluster.sacctmgr("add account new QOS=fresh,long DefaultQOS=long", "add user carol Account=new")
            cluster.scontrol("update PartitionName=main AllowGroups=ALL AllowQos=ALL")
            cluster.wait_job(wait_for("the new user", lambda: cluster.attempt(
                *as_user("carol"), "sbatch", "--parsable", "-o", "/dev/null", "-t30", "-q", "fresh", "--wrap", "exec sleep 600").stdout.strip()), "RUNNING")
            waiting = cluster.submit_as("carol", "-H -q fresh")
            # slurm.conf would shut that QOS out again.
            expect([(found["subject"], found["jobs"]) for found in rehearse(cluster)[1]["findings"]
                    if found["defect"] not in slurms_own_hazards(cluster)], [("jobs stranded", [waiting])])
            expect(list(rehearsals.iterdir()), [])


def test_auth_slurm():
    skip_unless(RELEASE >= 2311, "auth/slurm came with 23.11")
    needs_plugins("auth_slurm")
    with private_site() as names:
        cluster = PlainSite(AuthType="auth/slurm", CredType="cred/slurm", AuthInfo=None).settle(names)
        key = cluster.write("slurm.key", os.urandom(256).hex(), 0o600)
        shutil.chown(key, "slurmadm")
        os.mkdir("/run/slurmctld")
        shutil.chown("/run/slurmctld", "slurmadm")
        with cluster:
            configure(cluster)
            cluster.end("munged")
            job = cluster.wait_job(cluster.submit_as("alice", "--gres=gpu:1"), "RUNNING")
            sack = os.stat("/run/slurmctld/sack.socket")
            held = Held(cluster)
            assert held.at(key).read_bytes() != key.read_bytes() and not held.find("sledger-munged")
            expect(held.finish()[0], 0)
            status, result = rehearse(cluster, *cluster.candidate("PartitionName=main", "PartitionName=other"))
            expect((status, hurt(result)), (2, [job]))
            expect_slurm_user_can_rehearse(cluster)
            expect((os.stat("/run/slurmctld/sack.socket"), cluster.job_state(job)), (sack, "RUNNING"))


def test_scripts_among_the_libraries():
    """The sandbox shows /usr/lib, where packages put scripts too."""
    with private_site() as names, PlainSite(nodes=1).settle(names) as cluster:
        configure(cluster)
        folder = Path("/usr/lib/dpkg")  # hidden only from this site
        cluster.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
        cluster.write(f"{folder}/prolog", "#!/bin/sh", 0o755)
        cluster.write(f"{folder}/mail", "#!/bin/sh", 0o755)
        (folder / "epilog").symlink_to(cluster.epilog)
        scripts = {"PrologSlurmctld": f"{folder}/prolog", "EpilogSlurmctld": f"{folder}/epilog", "MailProg": f"/lib/{folder.name}/mail"}
        held = Held(cluster, *cluster.candidate("MailProg=/bin/true", "\n".join(map("=".join, scripts.items()))))
        expect([held.at(scripts[key]).read_bytes()[:4] for key in ("PrologSlurmctld", "MailProg")], [b"\x7fELF"] * 2)
        expect(os.readlink(held.at(cluster.epilog)), "/rehearsal/bin/sledger-sandbox")
        expect(held.finish()[0], 0)


def test_state_that_root_cannot_read():
    """As on NFS with root_squash."""
    with private_site() as names, PlainSite(nodes=1).settle(names) as cluster:
        configure(cluster)
        cluster.submit_as("alice", "-H")
        squashed = {"LD_PRELOAD": f"{BUILD}/tests/libroot_squash.so", "SQUASHED_FOLDER": str(cluster.dir / "state")}
        expect_in("Permission denied", cluster.attempt("ls", cluster.dir / "state", env=squashed).stderr)
        assert expect_all_well(cluster, env=squashed)["rehearsal"]["saved_at"]
