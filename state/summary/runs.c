#include "state/summary/runs.h"

void runs_take_tick(GArray *runs, int64_t last_tick, int64_t now, int64_t oldest)
{
	if (now - last_tick <= RUN_LONGEST_PAUSE_SECONDS)
		spans_add(runs, (struct span){last_tick, now});
	while (runs->len > RUNS_KEPT || (runs->len && span_at(runs, 0).until <= oldest))
		g_array_remove_index(runs, 0);
	if (runs->len)
		g_array_index(runs, struct span, 0).from = MAX(span_at(runs, 0).from, oldest);
}

void run_tracer_init(struct run_tracer *tracer, GArray *runs)
{
	*tracer = (struct run_tracer){.runs = runs, .crashes = spans_create()};
}

void run_tracer_clear(struct run_tracer *tracer)
{
	g_array_unref(tracer->crashes);
}

/* Ends the run under way, if any, at its last row. It may really have lasted until `latest`. */
static void end_run_as_crash(struct run_tracer *tracer, int64_t latest)
{
	const struct span unknown = {MIN(tracer->run.until, latest), latest};

	if (!tracer->run.from)
		return;
	spans_add(tracer->runs, (struct span){tracer->run.from, unknown.from});
	g_array_append_val(tracer->crashes, unknown);
}

void run_tracer_take_row(struct run_tracer *tracer, enum life_sign sign, int64_t time)
{
	switch (sign) {
	case SIGN_STARTED:
		end_run_as_crash(tracer, time);
		tracer->run = (struct span){time, time};
		break;
	case SIGN_TRIMMED:
		tracer->run = (struct span){time, time};
		break;
	case SIGN_STOPPED:
		if (tracer->run.from)
			spans_add(tracer->runs, (struct span){tracer->run.from, time});
		tracer->run = (struct span){0};
		break;
	case SIGN_OTHER:
		tracer->run.until = MAX(tracer->run.until, time);
		break;
	}
}

void run_tracer_end_rows(struct run_tracer *tracer)
{
	end_run_as_crash(tracer, INT64_MAX);
	tracer->run = (struct span){0};
}

void run_tracer_take_sighting(struct run_tracer *tracer, int64_t time)
{
	for (guint i = 0; i < tracer->crashes->len; i++)
		if (time < span_at(tracer->crashes, i).until)
			spans_add(tracer->runs,
				  (struct span){span_at(tracer->crashes, i).from, time});
}
