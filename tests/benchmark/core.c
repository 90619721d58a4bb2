/* Drives the core alone, at growing sizes, with ten jobs on each node. */
#include <malloc.h>
#include <stdio.h>
#include <time.h>

#include "state/rounds/coverage.h"
#include "tests/simulation/model.h"

enum {
	JOBS_PER_NODE = 10,
	ROUNDS = 12,
	INTERVAL_MS = 5000,
};

static double heap_mib(void)
{
#if __GLIBC_PREREQ(2, 33)
	const struct mallinfo2 heap = mallinfo2();
#else
	const struct mallinfo heap = mallinfo();
#endif

	return (double)((size_t)heap.uordblks + (size_t)heap.hblkhd) / (1 << 20);
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void measure(uint32_t nodes)
{
	struct model *model = model_create((struct model_settings){.nodes = nodes}, 1);

	for (uint32_t i = 0; i < nodes * JOBS_PER_NODE; i++)
		model_start_job(model, i % nodes, 1, INT32_MAX);
	g_array_set_size(model->log, 0);
	model_advance(model, INTERVAL_MS);

	const double heap = heap_mib();
	const double began = cpu_seconds();
	struct audit *audit = audit_create((struct planner_settings){INTERVAL_MS, 10}, 1,
					   (struct audit_listener){0});
	while (!audit_stats(audit)->rounds)
		model_run(model, audit, 100);
	const double loaded = cpu_seconds();
	const uint32_t jobs = g_hash_table_size(audit_ledger(audit)->jobs);
	for (uint32_t round = 0; round < ROUNDS; round++) {
		for (uint32_t i = 0; i < nodes / 100; i++)
			model_end_job(model, model->active->pdata[round * (nodes / 100) + i], 1, 0);
		model_run(model, audit, INTERVAL_MS);
	}
	const double steady = (cpu_seconds() - loaded) / ROUNDS;
	printf("%7u %8u %9u %10.2f %9.2f %9.1f %9.2f %7.0f %9.0f\n", nodes, jobs,
	       audit_coverage(audit).audited, loaded - began, (loaded - began) * 1e6 / jobs,
	       steady * 1e3, steady * 1e6 / nodes, heap_mib() - heap,
	       (heap_mib() - heap) * (1 << 20) / jobs);
	audit_destroy(audit);
	model_destroy(model);
}

int main(void)
{
	printf("  nodes     jobs  verified  1st audit  us a job  round ms us a node     MiB  B a "
	       "job\n");
	for (uint32_t nodes = 12500; nodes <= 100000; nodes *= 2)
		measure(nodes);
	return 0;
}
