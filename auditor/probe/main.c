/* The probe: the only program that links libslurm. It answers requests on standard input until
 * that closes. sledgerd and sledger start it; it is not meant to be run by hand. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/json/observation_json.h"
#include "protocol/slurm/actions.h"
#include "protocol/slurm/database.h"
#include "protocol/slurm/database_cache.h"
#include "protocol/slurm/inventory.h"
#include "protocol/slurm/reader.h"
#include "protocol/slurm/witness.h"
#include "state/base/names.h"
#include "state/repair/plan.h"

static void emit(const char *key, json_t *value)
{
	g_autoptr(json_t) message = json_pack("{so}", key, value);
	g_autofree char *line = json_line(message);

	puts(line);
}

static void emit_facts(const struct controller_facts *facts)
{
	emit("facts", controller_facts_to_json(facts));
}

static void emit_node(const struct node_reading *reading)
{
	emit("node", node_reading_to_json(reading));
}

static void emit_job(const struct job_record *record)
{
	emit("job", job_record_to_json(record));
}

static void emit_job_gone(uint32_t id)
{
	emit("gone", json_integer(id));
}

static void emit_job_changed(uint32_t id)
{
	emit("changed", json_integer(id));
}

static void emit_usage(const struct usage_reading *reading)
{
	emit("usage", usage_reading_to_json(reading));
}

static void emit_new_rules(struct slurm_reader *reader)
{
	if (reader->has_new_rules && reader->config && reader->partitions)
		emit("rules", slurm_scheduling_rules(reader->config, reader->partitions));
	reader->has_new_rules = false;
}

/* The answer is the only proof of the rebuild where there is no log. */
static struct action_result rebuild(struct slurm_reader *reader)
{
	const struct action_result result = slurm_rebuild_counters();

	if (!result.error)
		reader->facts.own_rebuild_time = g_get_real_time() / G_USEC_PER_SEC;
	return result;
}

static struct action_result act(struct slurm_reader *reader, const json_t *message)
{
	const char *node = json_get_text(message, "node");
	const char *reason = json_get_text(message, "reason");
	const int action = NAME_INDEX(repair_action_names, json_get_text(message, "act"));

	if (action == ACTION_REBUILD)
		return rebuild(reader);
	if (action == ACTION_POWER_DOWN && node)
		return slurm_power_down_node(node);
	if (action == ACTION_DRAIN && node && reason)
		return slurm_drain_node(node, reason);
	if (action == ACTION_LIFT && node && reason)
		return slurm_lift_drain(node, reason, json_get_number(message, "reason_time"));
	return (struct action_result){.error = "the probe does not know this request"};
}

static json_t *describe(struct slurm_reader *reader, const char *job)
{
	struct job_name name;
	const char *error = job_name_parse(job, &name, NULL) ? NULL : "that is no job id";

	if (!error && !slurm_describe_job(reader, name))
		error = slurm_strerror(errno);
	return json_pack("{so}", "error", json_text(error));
}

static json_t *answer(struct slurm_reader *reader, const char *line)
{
	g_autoptr(json_t) message = json_parse_object(line, NULL);
	struct read_request request;

	if (json_get_text(message, "acct"))
		return slurm_answer_accounting(message, emit);
	if (json_object_get(message, "questions"))
		return slurm_answer_questions(json_object_get(message, "questions"), emit);
	if (json_get_text(message, "describe"))
		return describe(reader, json_get_text(message, "describe"));
	if (json_get_text(message, "new_tres"))
		return slurm_answer_cache(message);
	if (json_get_text(message, "inventory"))
		return slurm_answer_inventory(json_get_text(message, "inventory"));
	if (read_request_from_json(message, &request)) {
		const struct read_result result = slurm_reader_read(reader, &request);
		emit_new_rules(reader);
		return read_result_to_json(&result);
	}
	const struct action_result result = act(reader, message);
	return json_pack("{so so sI}", "error", json_text(result.error), "declined",
			 json_text(result.declined), "reason_time", (json_int_t)result.reason_time);
}

int main(int argc, char **argv)
{
	/* The argument is slurm.conf, for which libslurm would wait a minute to appear. */
	if (argc > 1 && access(argv[1], R_OK) != 0) {
		perror(argv[1]);
		return EXIT_FAILURE;
	}
	/* libslurm writes to sockets that the controller may have closed. */
	(void)signal(SIGPIPE, SIG_IGN);

	struct slurm_reader *reader = slurm_reader_create((struct observation_sink){
		emit_facts, emit_node, emit_job, emit_job_gone, emit_job_changed, emit_usage});
	char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		emit("end", answer(reader, line));
		if (fflush(stdout) != 0)
			break;
	}
	free(line);
	slurm_reader_destroy(reader);
	return EXIT_SUCCESS;
}
