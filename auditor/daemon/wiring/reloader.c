/* A second SIGHUP can come while the first is being read:
 *
 *   thread   reads the file
 *   admin    edits it, and asks again
 *   loop     takes what the thread read, which is now old, so it starts one more reading
 */
#include "auditor/daemon/wiring/reloader.h"

#include "auditor/common/trust.h"
#include "auditor/daemon/threads/errands.h"

enum {
	PATIENCE_MS = 20000
};

struct reloader {
	const struct config *present;
	reloader_finished *finished;
	void *context;
	struct errands *errands;
	bool reading;
	bool asked_again;
	bool closing;
};

struct reading {
	struct reloader *reloader;
	char *path;
	char *present_control;
	char *present_metrics;
	struct config *next;
	struct ports ports;
	GError *error;
};

static void read_config(void *data)
{
	struct reading *reading = data;
	GError **error = &reading->error;

	reading->next = config_load(reading->path, error);
	if (reading->next && trust_config(reading->next, error) &&
	    trust_receivers(reading->next, error))
		ports_open(&reading->ports, reading->present_control, reading->present_metrics,
			   reading->next, error);
}

static void on_read(void *data, bool in_time)
{
	const struct ports none = {-1, -1};
	struct reading *reading = data;
	struct reloader *reloader = reading->reloader;

	if (reloader->closing)
		return;
	if (!in_time) {
		reloader->finished(
			reloader->context, NULL, none,
			"a file system, the user directory or a name server does not answer");
	} else if (reading->error) {
		reloader->finished(reloader->context, NULL, none, reading->error->message);
	} else {
		reloader->finished(reloader->context, g_steal_pointer(&reading->next),
				   reading->ports, NULL);
		reading->ports = none;
	}
	reloader->reading = false;
	if (reloader->asked_again)
		reloader_start(reloader);
}

static void reading_free(void *data)
{
	struct reading *reading = data;

	ports_close(&reading->ports);
	config_destroy(reading->next);
	g_clear_error(&reading->error);
	g_free(reading->path);
	g_free(reading->present_control);
	g_free(reading->present_metrics);
	g_free(reading);
}

void reloader_start(struct reloader *reloader)
{
	const struct config *present = reloader->present;

	reloader->asked_again = reloader->reading;
	if (reloader->reading)
		return;
	struct reading *reading = g_new(struct reading, 1);
	*reading = (struct reading){.reloader = reloader,
				    .path = g_strdup(present->asked_path),
				    .present_control = g_strdup(present->listen),
				    .present_metrics = g_strdup(present->metrics_addr),
				    .ports = {-1, -1}};
	reloader->reading = true;
	errands_start(reloader->errands, (struct errand_steps){read_config, on_read, reading_free},
		      reading, PATIENCE_MS);
}

struct reloader *reloader_create(const struct config *present, reloader_finished *finished,
				 void *context)
{
	struct reloader *reloader = g_new(struct reloader, 1);

	*reloader = (struct reloader){.present = present,
				      .finished = finished,
				      .context = context,
				      .errands = errands_create(1)};
	return reloader;
}

void reloader_destroy(struct reloader *reloader)
{
	if (!reloader)
		return;
	reloader->closing = true;
	errands_destroy(reloader->errands);
	g_free(reloader);
}
