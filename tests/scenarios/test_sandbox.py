"""A rehearsal's sandbox: that it reaches nothing, fails closed, keeps its limits and leaves nothing."""

import contextlib
import json
import os
import re
import select
import shutil
import signal
import socket
import time
from pathlib import Path

from lab.accounting import DatabaseCluster
from lab.cluster import PATH, RELEASE, SLURM_PREFIX, Cluster, needs_plugins, wait_for
from lab.offline import SLEDGER
from lab.sandbox import Held, configure, descendants, details, hurt, rehearse, status_of, wrap_bwrap
from scenario import expect, expect_in, needs_root, skip_unless

PROGRAMS = ["PrologSlurmctld", "EpilogSlurmctld", "SlurmctldPrimaryOnProg", "SlurmctldPrimaryOffProg", "MailProg",
            "ResvProlog", "ResvEpilog", "SuspendProgram", "ResumeProgram", "ResumeFailProgram", "JobCompLoc"]
BURST_BUFFER = ("job_process pools job_teardown setup data_in test_data_in real_size paths pre_run post_run data_out "
                "test_data_out get_status")


def edit(cluster, old, new):
    text = (cluster.dir / "slurm.conf").read_text()
    assert old in text
    cluster.write("slurm.conf", text.replace(old, new))


def lua(*functions, mark="ran-lua"):
    """It leaves a mark in the current folder, which can be written both outside and inside."""
    return f"io.open('{mark}', 'w'):close()\n" + "".join(f"function {name}() return slurm.SUCCESS end\n" for name in functions)


def snapshot(folder):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*") if "heartbeat" not in path.name}


def test_a_copy_that_kills_every_job_reaches_nothing():
    needs_root("to look into the sandbox")
    needs_plugins("job_submit_lua", "burst_buffer_lua")
    cluster = DatabaseCluster(JobCompType="jobcomp/script", JobSubmitPlugins="lua", BurstBufferType="burst_buffer/lua",
                              SuspendTime=3600, **{key: f"{{dir}}/{key}" for key in PROGRAMS})
    for name in *PROGRAMS, "trigger":
        cluster.write(name, f"#!/bin/sh\necho > {{dir}}/ran-{name}", 0o755)
    cluster.write("job_submit.lua", lua("slurm_job_submit", "slurm_job_modify"))
    cluster.write("burst_buffer.lua", lua(*(f"slurm_bb_{name}" for name in BURST_BUFFER.split()), mark="ran-periodically"))
    cluster.write("burst_buffer.conf", "Directive=BB_LUA")
    with cluster, socket.socket(socket.AF_UNIX) as listener, socket.create_server(("127.0.0.1", cluster.spare_port)) as port:
        rehearsals, state = configure(cluster), cluster.dir / "state"
        script = "exec sleep 600 # the user's secret"
        jobs = [cluster.wait_job(cluster.submit("--mail-type=ALL --gres=gpu:1", script), "RUNNING"), cluster.job("-w n2"),
                cluster.submit("-H --mail-type=ALL", script)]
        for event in "--primary_slurmctld_resumed_operation", "--primary_slurmdbd_failure", f"--fini --jobid={jobs[0]}":
            cluster.run("strigger", "--set", *event.split(), "--flags=PERM", f"--program={cluster.dir}/trigger")
        cluster.scontrol("reconfigure")  # which saves the triggers and the cache of slurmdbd
        wait_for("the saved triggers", lambda: cluster.attempt("grep", "-q", "/trigger", state / "trigger_state").returncode == 0)
        cluster.write("state/jwt_hs256.key", "the site's secret", 0o600)
        cluster.write("slurm.key", "the site's secret", 0o600)
        os.mkfifo(cluster.dir / "fifo")
        fifo = os.open(cluster.dir / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        listener.bind(str(cluster.dir / "socket"))
        listener.listen()
        status, result = rehearse(cluster)
        expect((status, result["findings"]), (0, []))
        assert (cluster.dir / "ran-lua").exists() and (cluster.dir / "ran-PrologSlurmctld").exists(), "the marks do not work"

        # All that the copy would write to or call is now the test's.
        real = (cluster.dir / "slurm.conf").read_text()
        candidate = cluster.write("candidate.conf", real.replace("PartitionName=main", "PartitionName=other")
                                  + f"SlurmctldLogFile={{dir}}/fifo\nSlurmSchedLogFile={{dir}}/fifo\nSlurmSchedLogLevel=1\n"
                                    f"AuthInfo=socket={{dir}}/socket\nAccountingStoragePass={{dir}}/socket\n"
                                    f"AccountingStoragePort={cluster.spare_port}")

        def world():
            """The real controller loads burst_buffer.lua every 30 s, so that mark counts only inside."""
            return (snapshot(state), [cluster.job_state(job) for job in jobs], cluster.run("sacct", "-aPX", "-o", "JobID,State,End"),
                    cluster.run("sacctmgr", "-nP", "show", "cluster"), cluster.run("sacctmgr", "-nP", "show", "event"),
                    {mark: mark.stat().st_mtime_ns for mark in cluster.dir.glob("ran-*") if mark.name != "ran-periodically"})

        def at_rest():
            with contextlib.suppress(FileNotFoundError):
                first = world()
                time.sleep(17)  # it pulls triggers every 15 s
                return first == world() and first

        before = wait_for("the controller to come to rest", at_rest, 120)
        held = Held(cluster, "--slurm-conf", candidate)
        expect(held.scontrol("-o show job").count("JobState=RUNNING"), 0)
        files = list(held.files())
        expect([path for path in files if path.name in ("jwt_hs256.key", "slurmdbd.conf", "trigger", "fifo", "socket")
                or path.name.startswith("ran-")], [])
        secrets = [b"user's secret", b"site's secret", b"/trigger\0", (cluster.dir / "munge.key").read_bytes()[:64]]
        own = [path for path in files if held.at(path).is_file() and not held.at(path).is_symlink() and "job_state" not in path.name]
        expect([path for path in own if any(secret in held.at(path).read_bytes() for secret in secrets)], [])
        expect({os.readlink(held.at(cluster.dir / name)) for name in PROGRAMS}, {"/rehearsal/bin/sledger-sandbox"})
        assert not held.at("/bin/sh").exists() and not held.at("/usr/bin/sh").exists()

        status, output = held.finish()
        expect((status, hurt(json.loads(output))), (2, jobs))
        expect(world(), before)
        expect(before[1], ["RUNNING", "RUNNING", "PENDING"])
        # A FIFO that a writer has opened and closed is readable too.
        expect(select.select([fifo, listener, port], [], [], 0)[0], [])
        expect(list(rehearsals.iterdir()), [])


SPANK = """#include <fcntl.h>
#include <slurm/spank.h>
SPANK_PLUGIN(mark, 1);
__attribute__((constructor)) static void mark(void) { creat("{dir}/ran-spank", 0666); creat("/run/ran-spank", 0666); }
"""


def test_a_stand_in_runs_nothing():
    """The real nodes show that each mark works. In the copy the waiting job starts, and leaves none."""
    needs_root("to look into the sandbox")
    scripts = {key: f"{{dir}}/{key}" for key in ("Prolog", "TaskProlog", "Epilog", "HealthCheckProgram")}
    cluster = Cluster(nodes=1, partitions=["main Nodes=ALL Default=YES", "shut Nodes=ALL State=DOWN"], HealthCheckInterval=3600,
                      **scripts)
    for name in *scripts, "job":
        cluster.write(name, f"#!/bin/sh\n: > {{dir}}/ran-{name}", 0o755)
    cluster.run("cc", "-shared", "-fPIC", f"-I{SLURM_PREFIX}/include", "-o", "spank.so", cluster.write("spank.c", SPANK))
    cluster.write("plugstack.conf", "optional {dir}/spank.so")
    with cluster:
        configure(cluster)
        first = cluster.submit("", f"{cluster.dir}/job")
        waiting = cluster.submit("-p shut", f"{cluster.dir}/job")
        cluster.wait_job(first, "COMPLETED")
        marks = [cluster.dir / f"ran-{name}" for name in (*scripts, "job", "spank")]
        wait_for("every mark", lambda: all(mark.exists() for mark in marks))
        edit(cluster, "shut Nodes=ALL State=DOWN", "shut Nodes=ALL")
        for mark in marks:
            mark.unlink()

        caller = cluster.spawn("preflight", "sh", "-c", 'exec "$@" > result', "sh", SLEDGER, "--json", "preflight")
        log = wait_for("the job's start in the copy", lambda: next(
            (path for path in cluster.dir.glob("rehearsals/*/log") if f"JobId={waiting} " in path.read_text().partition("Running as")[2]), None), 90)
        inside, names, libraries = set(), set(), ""
        while caller.poll() is None:
            with contextlib.suppress(OSError):
                inside |= {path.name for path in log.parent.rglob("ran-*")}
                for pid in descendants(caller.pid):
                    names.add(status_of(pid).get("Name"))
                    if status_of(pid).get("Name") == "sledger-node":
                        libraries = Path(f"/proc/{pid}/maps").read_text() or libraries
            time.sleep(0.5)
        result = json.loads((cluster.dir / "result").read_text())
        expect((caller.returncode, result["findings"], result["rehearsal"]["stand_ins"]), (0, [], 1))
        expect((inside, [mark for mark in marks if mark.exists()], cluster.job_state(waiting)), (set(), [], "PENDING"))
        assert libraries and "spank.so" not in libraries and "slurmstepd" not in names, names


def test_it_refuses_to_start_with_any_wall_broken():
    needs_root("for the walls that only root can break")
    with Cluster(nodes=1) as cluster:
        rehearsals = configure(cluster)
        end = "words.index('--remount-ro')"
        breaches = {
            "words.remove('--unshare-net')": "ns/net is the host's",
            "words.remove('--unshare-ipc')": "ns/ipc is the host's",
            "words.remove('--unshare-pid'); words.remove('--as-pid-1')": "ns/pid is the host's",
            "words.remove('--unshare-uts'); del words[words.index('--hostname'):words.index('--hostname') + 2]": "ns/uts is the host's",
            "words[words.index('--proc'):words.index('--proc') + 2] = ['--ro-bind', '/proc', '/proc']": "other processes",
            "words.remove('--new-session')": "caller's session",
            "words.remove('--die-with-parent')": "outlive its caller",
            "words[words.index('CAP_SETGID')] = 'ALL'": "capabilities",
            "os.environ['TOKEN'] = 'secret'": "the environment has TOKEN",
            "os.set_inheritable(os.open('{dir}', os.O_RDONLY), True)": "inherited descriptor",
            "ours, its = os.openpty(); os.dup2(its, 0); os.set_inheritable(ours, True)": "terminal",
            f"del words[{end}:{end} + 2]": "/ is mounted for writing",
            "words[words.index('/usr/lib') - 1] = '--bind'": "/usr/lib is mounted for writing",
            f"words[{end}:{end}] = ['--ro-bind', '{{dir}}/dev', '/mnt']": "/mnt is mounted",
            f"words[{end}:{end}] = ['--ro-bind', '{{dir}}', '{{dir}}']": "is the host's",
            "words[words.index('/rehearsal/state') - 1] = '{dir}/state'": "/rehearsal/state is not the copy's own",
        }
        for breach, refusal in breaches.items():
            status, told = rehearse(cluster, env=wrap_bwrap(cluster, breach))
            assert status == 3 and "is not sealed, so slurmctld was not started" in told and refusal in told, (breach, status, told)
            expect(list(rehearsals.iterdir()), [])
        expect(rehearse(cluster, env=wrap_bwrap(cluster, "pass"))[0], 0)

        status, told = rehearse(cluster, env=wrap_bwrap(cluster, "sys.exit('bwrap: No permissions to create new namespace')"))
        assert status == 3 and "No permissions to create new namespace" in told and "namespaces and mounts are allowed" in told, told
        # A plugin folder is shown whole, and this one holds the keys and the state.
        plugins = re.search(r"PluginDir += (\S+)", cluster.scontrol("show config"))[1]
        candidate = cluster.write("candidate.conf", (cluster.dir / "slurm.conf").read_text() + f"PluginDir={plugins}:{{dir}}")
        expect_in("is the host's", rehearse(cluster, "--slurm-conf", candidate)[1])
        squatted = rehearsals / "sledger-rehearsal-0"
        squatted.mkdir(0o700)
        shutil.chown(squatted, "nobody")
        expect_in("not a folder that only SlurmUser can enter", rehearse(cluster)[1])


def test_it_keeps_its_limits_and_leaves_nothing():
    needs_root("to look into the sandbox")
    with Cluster(nodes=1, SlurmdTimeout=300) as cluster:
        rehearsals = configure(cluster, RehearsalMemoryMB=2000)
        running, held_job = cluster.batch_job("-w n1"), cluster.submit("-H")  # a start by backfill is saved only with the next job
        # Only in the file: with so short a time the real controller takes its sound node for dead.
        edit(cluster, "SlurmdTimeout=300", "SlurmdTimeout=3")
        held = Held(cluster)
        status = status_of(held.copy)
        expect([int(status[name], 16) for name in ("CapPrm", "CapEff", "CapBnd", "CapAmb")], [0] * 4)
        expect((os.getpriority(os.PRIO_PROCESS, held.copy) >= 10, Path(f"/proc/{held.copy}/oom_score_adj").read_text()), (True, "1000\n"))
        limits = Path(f"/proc/{held.copy}/limits").read_text()
        assert re.search(rf"data size +{2000 << 20} +{2000 << 20} ", limits) and re.search(r"core file size +0 +0 ", limits), limits
        assert b"MISCOUNT_DIR" not in Path(f"/proc/{held.copy}/environ").read_bytes()
        expect({"slurmctld", "munged"} & {status_of(pid).get("Name") for pid in descendants(held.caller.pid)}, set())
        expect([path.stat().st_mode & 0o777 for path in rehearsals.iterdir()], [0o700])

        # No stand-in registers while the caller is held. The node's silence must not end its job.
        second = cluster.spawn("second", SLEDGER, "preflight", "--rehearse=yes")
        wait_for("the second caller to wait", lambda: "waiting for another rehearsal" in (cluster.dir / "second.out").read_text())
        held.scontrol("update NodeName=n1 State=RESUME")
        time.sleep(8)
        expect(re.findall(r"JobId=(\d+) .*?JobState=(\w+)", held.scontrol("-o show job")), [(str(running), "RUNNING"), (str(held_job), "PENDING")])
        expect(second.poll(), None)
        expect((held.finish()[0], second.wait(60), list(rehearsals.iterdir())), (3, 3, []))
        expect_in("SlurmdTimeout: they were edited, and the test copy cannot try them", (cluster.dir / "second.out").read_text())
        cluster.write_config()

        for sweeper_too in False, True:
            held = Held(cluster)
            processes = descendants(held.caller.pid)
            if sweeper_too:
                os.kill(next(pid for pid in processes if b"\0sweep\0" in Path(f"/proc/{pid}/cmdline").read_bytes()), signal.SIGKILL)
            cluster.processes.pop("held").kill()
            wait_for("the end of every process", lambda: not any(map(status_of, processes)))
            expect(bool(list(rehearsals.iterdir())), sweeper_too)
        expect((rehearse(cluster)[0], list(rehearsals.iterdir())), (0, []))

        # What the sandbox or a stranger does to the copy is no hazard.
        held = Held(cluster)
        os.kill(held.copy, signal.SIGKILL)
        status, told = held.finish()
        assert status == 3 and "ended by signal 9" in told, told
        configure(cluster, RehearsalTimeout=10)
        held = Held(cluster)
        wait_for("the time limit", lambda: not status_of(held.copy))
        status, told = held.finish()
        assert status == 3 and "raise RehearsalTimeout" in told, told
        configure(cluster, RehearsalMemoryMB=10)
        expect_in("may have 10 of the", rehearse(cluster)[1])
        configure(cluster, RehearsalMemoryMB=300)
        large = cluster.write("large.conf", (cluster.dir / "slurm.conf").read_text() + "MaxJobCount=100000000")
        status, told = rehearse(cluster, "--slurm-conf", large)
        assert status == 3 and "Raise RehearsalMemoryMB" in told, told
        configure(cluster)
        small_disk = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size=10m tmpfs {rehearsals} && exec "$@"', "sh"]
        expect_in("MB of disk", rehearse(cluster, wrapper=small_disk)[1])


def test_it_leaves_nothing_on_a_containers_file_system():
    needs_root("to mount")
    with Cluster(nodes=1) as cluster:
        rehearsals, layer = configure(cluster), cluster.dir / "layer"
        layer.mkdir()
        # With layers on two file systems, a file has another device number than its folder.
        mount = (f"mount -t tmpfs tmpfs {layer} && mkdir -m 1777 {layer}/upper {layer}/work && mount -t overlay overlay "
                 f"-o xino=off,lowerdir={rehearsals},upperdir={layer}/upper,workdir={layer}/work {rehearsals}")
        skip_unless(cluster.attempt("unshare", "--mount", "sh", "-c", mount).returncode == 0, "overlayfs cannot be mounted here")
        overlay = ["unshare", "--mount", "sh", "-c", f'{mount} && "$@" && ls -A {rehearsals} > {cluster.dir}/left', "sh"]
        expect((rehearse(cluster, wrapper=overlay)[0], (cluster.dir / "left").read_text()), (0, ""))


def test_the_copy_reads_what_the_real_controller_would():
    needs_plugins("job_submit_lua")
    with Cluster(nodes=1) as cluster:
        configure(cluster)
        job, pending = cluster.batch_job("--gres=gpu:4"), cluster.submit("-H")
        real = (cluster.dir / "slurm.conf").read_text()
        (cluster.dir / "new/parts").mkdir(parents=True)

        def tried(text, **files):
            for name, content in files.items():
                cluster.write(f"new/{name.replace('_lua', '.lua')}", content)
            status, result = rehearse(cluster, "--slurm-conf", cluster.write("new/slurm.conf", text))
            assert status != 3, result
            return status, hurt(result), details(result), result

        def refused(part, text, **files):
            status, _, told, _ = tried(text, **files)
            assert status == 2 and "would not start" in told and part in told, (status, told)

        # Includes are relative to slurm.conf, and keys are overridden wherever and however they are written.
        partition = re.search(r"PartitionName=.*\n", real)[0]
        split = real.replace(partition, "include parts/%c.conf # partitions\n")
        cluster.write("new/parts/lab.conf", "Include {dir}/more.conf\n statesavelocation = \\\n \"{dir}/state\" # moved here")
        cluster.write("more.conf", partition)
        expect(tried(split)[:2], (0, []))
        expect(tried(split, **{"more.conf": partition.replace("main", "other")})[:2], (2, [job, pending]))
        refused("KilWait", split, **{"more.conf": partition + "KilWait=3"})
        refused("Parse error", real + "KillWait=2 SlurmctldLogFile=/dev/null")
        refused("absent.conf", real + "Include absent.conf")
        refused("mcs", real + "MCSPlugin=mcs/absent")
        if RELEASE > 2011:  # which logs it and starts
            refused("SlurmdTimeout", real + "SlurmdTimeout=soon")

        lua_conf = real + "JobSubmitPlugins=lua"
        refused("job_submit.lua", lua_conf)
        if RELEASE > 2011:  # which looks for the script only in the folder that it was built with
            refused(f"{cluster.dir}/new/job_submit.lua:2:", lua_conf, job_submit_lua="#!/usr/bin/lua\nfunction slurm_job_submit( end")
            refused("does not define slurm_job_modify", lua_conf, job_submit_lua=lua("slurm_job_submit"))
            expect(tried(lua_conf, job_submit_lua=lua("slurm_job_submit", "slurm_job_modify"))[0], 0)
        refused("JobCompLoc", real + "JobCompType=jobcomp/filetxt\nJobCompLoc={dir}/absent/completed")
        cluster.write("prolog", "#!/bin/sh")
        status, _, told, _ = tried(real + "PrologSlurmctld={dir}/prolog")
        assert status and "PrologSlurmctld" in told and "Permission denied" in told, (status, told)
        expect_in("MailProg: /absent: No such file", str(tried(real + "MailProg=/absent")[3]["notes"]))

        # slurmctld takes job_state away for a moment in every save, and could die just then.
        saved = cluster.dir / "state/job_state"
        os.replace(saved, saved.with_suffix(".old"))
        expect(tried(real.replace("PartitionName=main", "PartitionName=other"))[:2], (2, [job, pending]))

        slurmctld = shutil.which("slurmctld", path=PATH)
        script = cluster.write("slurmctld", f'#!/bin/sh\nexec {slurmctld} "$@"', 0o755)
        expect_in("Name slurmctld itself", rehearse(cluster, "--slurmctld", script)[1])
        expect_in("does not give a version of Slurm", rehearse(cluster, "--slurmctld", shutil.which("true"))[1])
