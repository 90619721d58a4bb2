#include "state/findings/finding.h"

#include <string.h>

enum {
	TIMELINE_LIMIT = 64,
};

const char *const blame_names[] = {"none", "culprit", "candidate", "bystander", "trial"};
const char *const hazard_effect_names[] = {"miscount",  "overcommit", "node_drained",
					   "jobs_hurt", "jobs_ended", "controller_down",
					   "refused"};
const char *const alert_owed_names[] = {"none", "opened", "closed"};
const char *const finding_change_names[] = {"opened", "updated", "closed"};

struct finding *finding_create(enum finding_kind kind, const char *node, const char *resource,
			       const char *subject)
{
	struct finding *finding = g_new0(struct finding, 1);

	finding->kind = kind;
	finding->confirmed = true;
	finding->node = g_strdup(node);
	finding->resource = g_strdup(resource);
	finding->subject = g_strdup(subject);
	finding->usage = finding_is_usage(finding) ? g_new0(struct usage_part, 1) : NULL;
	fields_init(finding, finding_fields);
	if (finding_is_about_counter(finding))
		finding->counter.scope = scope_name_of_nodes();
	else if (kind == FINDING_LOG_FLOOD)
		finding->flood.seconds_until_disk_full = -1;
	return finding;
}

/* A node's name goes in `node`, where findings of other kinds have it too. Any other subject goes
 * in `subject`. */
struct finding *finding_create_for_counter(enum finding_kind kind, struct counter_key key)
{
	const bool of_node = key.scope == scope_name_of_nodes();
	struct finding *finding = finding_create(kind, of_node ? key.subject : NULL, key.resource,
						 of_node ? NULL : key.subject);

	g_assert(finding_is_about_counter(finding));
	finding->counter.scope = key.scope;
	return finding;
}

bool finding_names_its_counter(const struct finding *finding)
{
	return finding->resource &&
	       (finding->counter.scope == scope_name_of_nodes() ? finding->node : finding->subject);
}

struct counter_key finding_counter_key(const struct finding *finding)
{
	g_assert(finding_is_about_counter(finding));
	return (struct counter_key){
		finding->counter.scope,
		g_intern_string(finding->node ? finding->node : finding->subject),
		g_intern_string(finding->resource)};
}

void finding_destroy(struct finding *finding)
{
	if (finding)
		fields_clear(finding, finding_fields);
	g_free(finding);
}

void finding_free(void *finding)
{
	finding_destroy(finding);
}

enum severity finding_severity(const struct finding *finding)
{
	const enum severity mildest = finding_traits(finding)->mildest;
	const enum severity gravest = finding_traits(finding)->gravest;

	/* A wrong counter of an association or QOS matters only if a limit depends on it. */
	if (finding_is_usage(finding) && finding->counter.scope != scope_name_of_licenses())
		return finding->usage && !finding->usage->limit ? SEVERITY_INFO : SEVERITY_WARNING;
	if (finding->kind == FINDING_HAZARD)
		return finding->hazard.effect == EFFECT_ENDS_JOBS ||
				       finding->hazard.effect == EFFECT_STOPS_CONTROLLER
			       ? gravest
			       : mildest;
	/* Jobs on the same cores only slow each other down. */
	return !finding_is_usage(finding) && g_strcmp0(finding->resource, "cpu") == 0 ? mildest
										      : gravest;
}

bool finding_is_drift(const struct finding *finding)
{
	return finding_traits(finding)->counter == OF_NODE_COUNTER &&
	       finding_traits(finding)->side != SIDE_NONE;
}

bool finding_is_usage(const struct finding *finding)
{
	return finding_traits(finding)->counter == OF_USAGE_COUNTER;
}

bool finding_is_about_counter(const struct finding *finding)
{
	return finding_traits(finding)->counter != OF_NO_COUNTER;
}

bool finding_is_damage(const struct finding *finding)
{
	return finding_traits(finding)->is_damage;
}

bool finding_has_amounts(const struct finding *finding)
{
	return finding_is_about_counter(finding) && finding->counter.has_amounts;
}

bool finding_set_text(char **field, char *text)
{
	const bool changed = g_strcmp0(*field, text) != 0;

	g_free(*field);
	*field = text;
	return changed;
}

void finding_add_sample(struct finding *finding, struct sample sample)
{
	g_assert(finding_is_about_counter(finding));
	GArray *samples = finding->counter.samples;
	const struct sample *last =
		samples->len ? &g_array_index(samples, struct sample, samples->len - 1) : NULL;

	if (last && last->controller == sample.controller && last->ledger == sample.ledger)
		return;
	if (samples->len == TIMELINE_LIMIT)
		g_array_remove_index(samples, TIMELINE_LIMIT / 2);
	g_array_append_val(samples, sample);
}

void finding_add_to_timeline(struct finding *finding, struct timeline_entry entry)
{
	GArray *timeline = finding->timeline;
	guint position = 0;

	for (guint i = 0; i < timeline->len; i++) {
		struct timeline_entry *other = &g_array_index(timeline, struct timeline_entry, i);
		/* Log lines with the same job and blame make one entry, whatever their times. */
		const bool same = entry.lines ? other->lines && other->job == entry.job &&
							other->blame == entry.blame
					      : other->time == entry.time &&
							strcmp(other->text, entry.text) == 0;
		if (same) {
			other->lines += entry.lines;
			g_free(entry.text);
			return;
		}
		if (other->time <= entry.time)
			position = i + 1;
	}
	g_array_insert_val(timeline, position, entry);
	/* The beginning tells how it happened and the end how it stands; the middle can go. */
	if (timeline->len > TIMELINE_LIMIT)
		g_array_remove_index(timeline, TIMELINE_LIMIT / 2);
}

void finding_note(struct finding *finding, int64_t time, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	finding_add_to_timeline(finding, (struct timeline_entry){
						 .time = time,
						 .text = g_strdup_vprintf(format, arguments),
					 });
	va_end(arguments);
}
