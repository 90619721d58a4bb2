/* select/linear charges the node --mem-per-cpu times all its CPUs. The job's record has it only for
 * the threads that the job may use. */
#include "state/defects/defect.h"

/* Blames too much memory on a present job that did not ask for memory by node (--mem). */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const struct balance *balance = drift->balance;
	const uint32_t threads = drift->live->node->cpus_per_core;

	if (balance->resource != resource_memory() || balance->agreement != COUNTER_ABOVE ||
	    !holding->job || holding->job->record.memory_on_each_node_mb)
		return MATCH_NO;
	const uint64_t held = holding->share.memory_mb;

	/* The job's --threads-per-core is not known, so try each. It fits if the job's memory plus
	 * the counter's excess is what the job would have with all threads. */
	for (uint32_t usable = 1; usable < threads; usable++)
		if (held + balance->controller - balance->high == held / usable * threads)
			return MATCH_POSSIBLE;
	return MATCH_NO;
}

const struct defect defect_linear_threads_per_core = {
	.name = "linear_threads_per_core",
	.description = "Under select/linear, a job with --mem-per-cpu and --threads-per-core is "
		       "also counted as using memory for the threads that it does not use.",
	.steps = "On a node with two threads to a core, start a job with --threads-per-core=1 and "
		 "--mem-per-cpu.",
	.advice = "It ends with the job, and matters only where jobs share the node. Ask for "
		  "memory with --mem instead.",
	.cause = CAUSE_MISCOUNTED_AT_START,
	.first_version = 231100,
	.of_linear = true,
	.recurs = true,
	.recognise = recognise,
};
