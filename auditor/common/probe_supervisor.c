/* A probe's last lines race with its end:
 *
 *   probe       writes nonsense, then more lines, and perhaps exits
 *   on_line     is inside the child's reader, so it cannot destroy the child: it notes the fault
 *   on_line     passes over the lines that follow
 *   the timer   ends the probe and tells of the loss, unless its exit has done so first
 */
#include "auditor/common/probe_supervisor.h"

#include "auditor/common/child.h"
#include "auditor/common/probe_builds.h"
#include "auditor/common/timer.h"
#include "protocol/json/probe_wire.h"

struct probe_supervisor {
	const struct config *config;
	struct probe_listener listener;
	struct child *probe;
	uint32_t choice;     /* among the installed builds */
	const char *version; /* interned; of the Slurm whose build goes first, or NULL */
	char *fault;         /* noted, and not yet told */
	int64_t patience_ms;
	struct timer timer; /* runs while an answer is due or a fault is noted */
};

void probe_supervisor_rest(struct probe_supervisor *supervisor)
{
	timer_stop(&supervisor->timer);
	child_destroy(g_steal_pointer(&supervisor->probe));
	g_clear_pointer(&supervisor->fault, g_free);
}

void probe_supervisor_rest_for(struct probe_supervisor *supervisor, const char *version)
{
	probe_supervisor_rest(supervisor);
	supervisor->version = g_intern_string(version);
}

void probe_supervisor_try_next_build(struct probe_supervisor *supervisor)
{
	probe_supervisor_rest(supervisor);
	supervisor->choice++;
}

static void lose(struct probe_supervisor *supervisor, const char *how)
{
	g_autofree char *reason = g_strconcat("the probe ", how, NULL);

	probe_supervisor_try_next_build(supervisor);
	supervisor->listener.lost(supervisor->listener.context, PROBE_BROKE, reason);
}

static void on_timer(void *context)
{
	struct probe_supervisor *supervisor = context;

	if (supervisor->fault) {
		lose(supervisor, supervisor->fault);
		return;
	}
	probe_supervisor_rest(supervisor);
	supervisor->listener.lost(supervisor->listener.context, PROBE_HUNG,
				  "no answer came, so sledger restarted its probe (the helper "
				  "process that queries Slurm)");
}

static void on_probe_exit(void *context, bool succeeded G_GNUC_UNUSED, const char *how)
{
	lose(context, how);
}

/* Takes over the fault. */
static void note_fault(struct probe_supervisor *supervisor, char *fault)
{
	supervisor->fault = fault;
	timer_start(&supervisor->timer, 0);
}

static void on_line(void *context, const char *line)
{
	struct probe_supervisor *supervisor = context;

	if (supervisor->fault)
		return;
	g_autoptr(json_t) message = json_parse_object(line, NULL);
	if (!message || !timer_is_running(&supervisor->timer) ||
	    !supervisor->listener.message(supervisor->listener.context, message))
		note_fault(supervisor,
			   g_strdup_printf("sent a line that makes no sense: %.80s", line));
	else if (json_object_get(message, "end"))
		timer_stop(&supervisor->timer);
	else
		timer_start(&supervisor->timer, supervisor->patience_ms);
}

static bool start(struct probe_supervisor *supervisor, GError **error)
{
	const char *const *command = supervisor->config->probe_command;
	g_autofree char *fitting =
		supervisor->version ? probe_build_for(supervisor->version) : NULL;
	g_autofree char *path = command || fitting ? g_steal_pointer(&fitting)
						   : probe_build_choose(supervisor->choice, error);
	const char *const installed[] = {path, supervisor->config->slurm_conf, NULL};

	if (command || path)
		supervisor->probe = child_start(
			command ? command : installed, PROBE_LINE_LIMIT,
			(struct child_listener){supervisor, on_line, on_probe_exit}, error);
	return supervisor->probe != NULL;
}

void probe_supervisor_ask(struct probe_supervisor *supervisor, const json_t *request,
			  int64_t patience_ms)
{
	g_autofree char *line = json_line(request);
	g_autoptr(GError) error = NULL;

	if (supervisor->fault)
		return;
	if (!supervisor->probe && !start(supervisor, &error)) {
		note_fault(supervisor, g_strconcat("cannot start: ", error->message, NULL));
		return;
	}
	child_send(supervisor->probe, line, false);
	child_send(supervisor->probe, "\n", false);
	supervisor->patience_ms = patience_ms;
	ev_now_update(EV_DEFAULT); /* a command may have been away from the loop for long */
	timer_start(&supervisor->timer, patience_ms);
}

struct probe_supervisor *probe_supervisor_create(const struct config *config,
						 struct probe_listener listener)
{
	struct probe_supervisor *supervisor = g_new(struct probe_supervisor, 1);

	*supervisor = (struct probe_supervisor){.config = config, .listener = listener};
	timer_init(&supervisor->timer, on_timer, supervisor);
	return supervisor;
}

void probe_supervisor_destroy(struct probe_supervisor *supervisor)
{
	if (!supervisor)
		return;
	probe_supervisor_rest(supervisor);
	g_free(supervisor);
}
