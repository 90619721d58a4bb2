#include "auditor/daemon/heartbeat.h"

#include <string.h>

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/worker.h"

enum {
	READ_EVERY_MS = 500,
	READING_LIFE_MS = 3000,
	LONGEST_PERIOD = 30, /* seconds between beats; Slurm beats four times in SlurmctldTimeout */
	CLOCK_SLACK = 2,
};

/* The file: two big-endian numbers. */
struct beat {
	uint64_t time;
	uint64_t controller;
};

struct heartbeat {
	const struct config *config;
	const struct controller_facts *facts;
	struct worker *worker;
	struct timer timer;
	char *path; /* set while the worker has it and `reading` */
	struct beat reading;
	struct beat last; /* time 0 if the file could not be read */
	int64_t read_ms;
};

static void read_beat(void *data)
{
	struct heartbeat *heartbeat = data;
	g_autofree char *bytes = NULL;
	gsize size = 0;

	heartbeat->reading = (struct beat){0};
	if (!g_file_get_contents(heartbeat->path, &bytes, &size, NULL) ||
	    size != sizeof(struct beat))
		return;
	const struct beat *stored = (const struct beat *)bytes;
	heartbeat->reading =
		(struct beat){GUINT64_FROM_BE(stored->time), GUINT64_FROM_BE(stored->controller)};
}

static void take_beat(void *data)
{
	struct heartbeat *heartbeat = data;

	heartbeat->last = heartbeat->reading;
	heartbeat->read_ms = clock_now().steady_ms;
	g_clear_pointer(&heartbeat->path, g_free);
}

static void on_timer(void *context)
{
	struct heartbeat *heartbeat = context;

	if (heartbeat->path || heartbeat->facts->controller_count < 2 ||
	    !heartbeat->facts->state_dir)
		return;
	heartbeat->path = g_build_filename(heartbeat->facts->state_dir, "heartbeat", NULL);
	worker_submit(heartbeat->worker, read_beat, take_beat, heartbeat);
}

struct heartbeat *heartbeat_create(const struct config *config,
				   const struct controller_facts *facts)
{
	struct heartbeat *heartbeat = g_new0(struct heartbeat, 1);

	heartbeat->config = config;
	heartbeat->facts = facts;
	heartbeat->worker = worker_create(1);
	timer_init(&heartbeat->timer, on_timer, heartbeat);
	timer_repeat(&heartbeat->timer, 0, READ_EVERY_MS);
	return heartbeat;
}

void heartbeat_destroy(struct heartbeat *heartbeat)
{
	timer_stop(&heartbeat->timer);
	/* A read that hangs keeps all this until the process ends. */
	if (!worker_wait(heartbeat->worker, READ_EVERY_MS))
		return;
	worker_destroy(heartbeat->worker);
	g_free(heartbeat);
}

/* Its position among the SlurmctldHost lines, from 1; 0 if it is none of them. */
static uint64_t own_number(const struct config *config)
{
	const char *host = g_get_host_name();
	const size_t short_length = strcspn(host, ".");

	for (guint i = 0; !config->controller_number && i < config->controller_names->len; i++) {
		const char *name = config->controller_names->pdata[i];
		if (strcspn(name, ".") == short_length &&
		    g_ascii_strncasecmp(name, host, short_length) == 0)
			return i + 1;
	}
	return (uint64_t)config->controller_number;
}

const char *heartbeat_objection(const struct heartbeat *heartbeat)
{
	const int64_t period = CLAMP(heartbeat->facts->controller_timeout / 4, 1, LONGEST_PERIOD);
	const struct moment now = clock_now();

	if (heartbeat->facts->controller_count < 2)
		return NULL;
	if (!own_number(heartbeat->config))
		return "this host is no SlurmctldHost; set ControllerNumber";
	if (!heartbeat->last.time || now.steady_ms - heartbeat->read_ms > READING_LIFE_MS)
		return "the heartbeat in StateSaveLocation cannot be read";
	if (heartbeat->last.controller + 1 != own_number(heartbeat->config))
		return "another controller is in control, and its sledgerd repairs";
	return ABS(moment_seconds(now) - (int64_t)heartbeat->last.time) > 2 * period + CLOCK_SLACK
		       ? "this controller's heartbeat is stale"
		       : NULL;
}
