/* What lies where, in the sandbox and in the workspace that it is built from. Both sledger and the
 * program inside go by it. */
#pragma once

/* In the sandbox. The site's files keep their own paths. */
#define INSIDE "/rehearsal"
#define INSIDE_PLAN INSIDE "/plan.json"
#define INSIDE_BIN INSIDE "/bin" /* links, whose names become those of the processes */
#define INSIDE_KEEPER INSIDE_BIN "/sledger-sandbox"
#define INSIDE_COPY INSIDE_BIN "/sledger-copy"
#define INSIDE_MUNGED INSIDE_BIN "/sledger-munged"
#define INSIDE_SLURMD INSIDE_BIN "/sledger-node"
#define INSIDE_PROBE INSIDE_BIN "/sledger-probe"
#define INSIDE_SCONTROL INSIDE_BIN "/scontrol"
#define INSIDE_MUNGE_KEY INSIDE "/munge.key"
#define INSIDE_JWT_KEY INSIDE "/jwt.key"
#define INSIDE_LUA INSIDE "/lua" /* the site's scripts, to be compiled */

#define INSIDE_JOB INSIDE "/job"     /* the script and environment that every batch job has there */
#define INSIDE_NODES INSIDE "/nodes" /* a folder of files for each stand-in, by its number */

/* All that can be written. */
#define INSIDE_STATE INSIDE "/state"
#define INSIDE_SCRATCH "/run"
#define INSIDE_MUNGE_SOCKET INSIDE_SCRATCH "/sledger-munge.sock"
#define INSIDE_MUNGE_PID INSIDE_SCRATCH "/sledger-munge.pid" /* there once munged listens */

/* With a stand-in's number: its spool folder, what it has logged, and a mark of its end. */
#define INSIDE_NODE_SPOOL INSIDE_SCRATCH "/node%u"
#define INSIDE_NODE_LOG INSIDE_SCRATCH "/node%u.log"
#define INSIDE_NODE_ENDED INSIDE_SCRATCH "/node%u.ended"

/* In the workspace. */
#define WORKSPACE_PREFIX "sledger-rehearsal-" /* of its own name, before SlurmUser's id */
#define WORKSPACE_ROOT "root"
#define WORKSPACE_LOG "log"
#define WORKSPACE_SOCKET "probe.sock"

/* Every name that resolves outside has this address inside. Nothing listens there. */
#define NOBODY_ADDRESS "127.0.0.3"

/* The first word of the one line that the keeper prints before it ends. */
#define KEEPER_REFUSED "refused" /* and why */
#define KEEPER_FAILED "failed"   /* and why */
#define KEEPER_EXPIRED "expired"
#define KEEPER_ENDED "ended" /* and slurmctld's wait status, and its peak of memory in MB */
