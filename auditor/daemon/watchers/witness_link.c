#include "auditor/daemon/watchers/witness_link.h"

#include "auditor/common/clock.h"
#include "auditor/common/probe_supervisor.h"
#include "auditor/common/timer.h"
#include "protocol/json/field_json.h"
#include "protocol/json/witness_json.h"

enum {
	PATIENCE_MS = 30000, /* for the probe, which does not wait for slow nodes */
	/* A question that is this old when the probe is lost may have met a stuck step. */
	SLOW_MS = 1000,
	TURN_MS = 800,
	AFTER_LOSS_MS = 10000,
};

struct witness_link {
	struct audit *audit;
	const struct config *config;
	struct witness_listener listener;
	struct probe_supervisor *probe;
	struct timer timer;
	GHashTable *under_way; /* interned node -> the struct moment at which it was asked */
	int64_t config_time;   /* of the controller, when the probe read slurm.conf */
	bool has_started;
	bool has_answered; /* the present probe has, so it has got as far as asking */
};

/* Takes over the line. */
static bool tell(const struct witness_link *link, json_t *line)
{
	const struct moment now = clock_now();
	const bool understood = witness_line_feed(link->audit, line, now);

	if (understood)
		link->listener.told(link->listener.context, line, now);
	json_decref(line);
	return understood;
}

static void end_turn(struct witness_link *link, int64_t pause_ms)
{
	if (witnesses_restraints_changed(stuck_audit_witnesses(audit_stuck(link->audit))))
		link->listener.restrained(link->listener.context,
					  restraints_to_json(link->audit, clock_now()));
	timer_start(&link->timer, pause_ms);
}

static bool on_message(void *context, json_t *message)
{
	struct witness_link *link = context;
	json_t *testimony = json_object_get(message, "testimony");
	const char *node = g_intern_string(json_get_text(testimony, "node"));
	const struct moment *asked = g_hash_table_lookup(link->under_way, node);

	if (json_object_get(message, "end")) {
		link->has_answered = true;
		end_turn(link, TURN_MS);
		return true;
	}
	return asked && tell(link, witness_line_of_testimony(testimony, *asked)) &&
	       g_hash_table_remove(link->under_way, node);
}

static void on_lost(void *context, enum probe_loss loss G_GNUC_UNUSED, const char *reason)
{
	struct witness_link *link = context;
	GHashTableIter each;
	void *node = NULL;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, link->under_way);
	     g_hash_table_iter_next(&each, &node, &value); g_hash_table_iter_remove(&each)) {
		const struct moment *asked = value;
		struct testimony *testimony = testimony_create(node);

		testimony->error = g_strdup(reason);
		if (link->has_answered && clock_now().steady_ms - asked->steady_ms >= SLOW_MS)
			testimony->outcome = TESTIMONY_TIMED_OUT;

		g_autoptr(json_t) object = fields_to_json(testimony, testimony_fields);

		tell(link, witness_line_of_testimony(object, *asked));
		testimony_destroy(testimony);
	}
	link->has_answered = false;
	end_turn(link, AFTER_LOSS_MS);
}

static void follow_settings(struct witness_link *link)
{
	const struct stuck_rules *rules = stuck_audit_rules(audit_stuck(link->audit));
	const struct controller_facts *facts = audit_facts(link->audit);
	const bool asks_nodes = g_strcmp0(link->config->ask_nodes, "no") != 0;

	if (rules->seconds != link->config->stuck_seconds || rules->asks_nodes != asks_nodes)
		tell(link, witness_line_of_rules(link->config->stuck_seconds, asks_nodes));
	/* libslurm keeps the ports of the slurm.conf that it started with. */
	if (!g_hash_table_size(link->under_way) &&
	    (link->config_time != facts->config_time || !asks_nodes)) {
		link->config_time = facts->config_time;
		link->has_answered = false;
		probe_supervisor_rest_for(link->probe, facts->version);
	}
}

/* Makes the request to the probe. Without questions it only collects late answers. */
static json_t *request_of(const struct witness_link *link, const GArray *questions,
			  struct moment now)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const struct node_question, question, questions) {
		struct moment *asked = g_new(struct moment, 1);

		*asked = now;
		g_hash_table_insert(link->under_way, (void *)question->node, asked);
		json_array_append_new(array, fields_to_json(question, question_fields));
	}
	return json_pack("{so}", "questions", array);
}

static void on_timer(void *context)
{
	struct witness_link *link = context;
	const struct moment now = clock_now();

	follow_settings(link);

	g_autoptr(GArray) questions = link->has_started && audit_sees_controller(link->audit)
					      ? audit_next_questions(link->audit, now)
					      : NULL;
	g_autoptr(json_t) request = request_of(link, questions, now);
	g_autoptr(json_t) asking = witness_line_of_asking();

	if (struct_count(questions))
		link->listener.told(link->listener.context, asking, now);
	if (g_hash_table_size(link->under_way))
		probe_supervisor_ask(link->probe, request, PATIENCE_MS);
	else
		end_turn(link, TURN_MS);
}

struct witness_link *witness_link_create(struct audit *audit, const struct config *config,
					 struct witness_listener listener)
{
	struct witness_link *link = g_new0(struct witness_link, 1);

	link->audit = audit;
	link->config = config;
	link->listener = listener;
	link->probe =
		probe_supervisor_create(config, (struct probe_listener){link, on_message, on_lost});
	link->under_way = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	timer_init(&link->timer, on_timer, link);
	timer_start(&link->timer, 0);
	return link;
}

void witness_link_destroy(struct witness_link *link)
{
	timer_stop(&link->timer);
	probe_supervisor_destroy(link->probe);
	g_hash_table_unref(link->under_way);
	g_free(link);
}

void witness_link_restore(struct witness_link *link, json_t *restraints)
{
	tell(link, witness_line_of_restraints(restraints));
}

void witness_link_start(struct witness_link *link)
{
	link->has_started = true;
}
