/* A forecast as text and as JSON. */
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/records.h"
#include "auditor/cli/preflight/preflight.h"
#include "protocol/json/finding_json.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/time_text.h"

static const struct {
	const char *field; /* of its names */
	const char *label;
} gap_words[GAP_KINDS] = {
	[GAP_EDITS] = {"files", "the edits in "},
	[GAP_KEYS] = {"keys", "keys "},
	[GAP_SECRETS] = {"keys", "keys "},
	[GAP_SLURMD] = {"keys", "settings "},
	[GAP_DELAYED] = {"keys", "keys "},
	[GAP_SCRIPTS] = {"keys", "script "},
	[GAP_NODES] = {"nodes", "nodes "},
	[GAP_COUNTERS] = {"nodes", "some counters of "},
	[GAP_JOBS] = {NULL, "jobs "},
	[GAP_PENDING] = {NULL, "pending jobs "},
	[GAP_RECONFIGURE] = {NULL, "a reconfigure"},
	[GAP_CONTROLLER] = {NULL, "jobs and counters"},
};

static char *join(const GPtrArray *texts)
{
	GString *joined = g_string_new(NULL);

	for (guint i = 0; i < texts->len; i++)
		g_string_append_printf(joined, "%s%s", i ? ", " : "",
				       (const char *)texts->pdata[i]);
	return g_string_free(joined, FALSE);
}

static char *word_gap(const struct gap *gap)
{
	const bool of_nodes = gap->kind == GAP_NODES || gap->kind == GAP_COUNTERS;
	g_autofree char *names = of_nodes ? hostlist_compress(gap->names) : join(gap->names);
	g_autofree char *jobs = job_ids_format(gap->jobs);

	return g_strdup_printf("%s%s%s: %s", gap_words[gap->kind].label, names, jobs, gap->why);
}

static json_t *gap_to_json(const struct gap *gap)
{
	g_autofree char *detail = word_gap(gap);
	json_t *object = json_object();

	json_set_text(object, "what", gap_kind_names[gap->kind]);
	if (gap_words[gap->kind].field)
		json_object_set_new(object, gap_words[gap->kind].field, names_to_json(gap->names));
	if (gap->jobs->len)
		json_object_set_new(object, "jobs", job_ids_to_json(gap->jobs));
	json_set_text(object, "detail", detail);
	return object;
}

static json_t *rehearsal_to_json(const struct forecast *forecast)
{
	json_t *object = json_object();

	json_set_flag(object, "rehearsed", forecast->basis == BASIS_REHEARSAL);
	json_set_text(object, "reason", forecast->obstacle);
	json_set_text(object, "remedy", forecast->remedy);
	json_set_text(object, "slurmctld", forecast->slurmctld);
	json_set_text(object, "slurm_version", forecast->version);
	json_set_nonzero(object, "saved_at", forecast->saved_at);
	json_object_set_new(object, "edited_files", names_to_json(forecast->edited_files));
	json_object_set_new(object, "edited_keys", names_to_json(forecast->edited_keys));
	return object;
}

json_t *preflight_to_json(const struct forecast *forecast)
{
	json_t *result = json_pack("{so so}", "findings", findings_to_json(forecast->hazards),
				   "notes", names_to_json(forecast->notes));

	if (forecast->basis == BASIS_CATALOGUE)
		return result;
	json_t *unchecked = json_array();

	FOR_EACH_POINTER (const struct gap, gap, forecast->gaps)
		json_array_append_new(unchecked, gap_to_json(gap));
	json_object_set_new(result, "rehearsal", rehearsal_to_json(forecast));
	json_object_set_new(result, "cured", findings_to_json(forecast->cured));
	json_object_set_new(result, "unchecked", unchecked);
	return result;
}

static guint count_ended_jobs(const struct forecast *forecast)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const struct finding, hazard, forecast->hazards)
		for (guint k = 0;
		     hazard->hazard.effect == EFFECT_ENDS_JOBS && k < hazard->jobs->len; k++)
			g_hash_table_add(
				jobs, GUINT_TO_POINTER(g_array_index(hazard->jobs, uint32_t, k)));
	return g_hash_table_size(jobs);
}

static void print_headline(const struct forecast *forecast)
{
	const guint count = forecast->hazards->len;
	const guint ended = count_ended_jobs(forecast);

	if (forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER))
		print_line(
			"CRITICAL: slurmctld would not start; do not reconfigure or restart now");
	else if (ended)
		print_line("CRITICAL: %u job%s would end; do not reconfigure or restart now", ended,
			   ended == 1 ? "" : "s");
	else if (count)
		print_line("WARNING: %u hazard%s; do not reconfigure or restart now", count,
			   count == 1 ? "" : "s");
	else if (forecast->basis == BASIS_REHEARSAL)
		print_line("OK: in a rehearsal slurmctld started, no job ended and no counter went "
			   "wrong%s",
			   forecast->gaps->len ? "; some things were not checked" : "");
	else
		print_line("OK: no known defect would corrupt a counter in a reconfigure or "
			   "restart now%s",
			   forecast_find_gap(forecast, GAP_EDITS) ? "; the edits were not checked"
								  : "");
}

static void print_basis(const struct forecast *forecast)
{
	g_autofree char *keys = join(forecast->edited_keys);
	g_autofree char *saved = time_text_format(forecast->saved_at);

	if (forecast->basis == BASIS_UNREHEARSED)
		print_line("Could not rehearse: %s; %s", forecast->obstacle, forecast->remedy);
	if (forecast->basis == BASIS_REHEARSAL)
		print_line("Rehearsed: %s %s%s%s", forecast->slurmctld,
			   forecast->version ? forecast->version : "(release unknown)",
			   forecast->saved_at ? ", on the state of " : "",
			   forecast->saved_at ? saved : "");
	if (*keys)
		print_line("Edited keys: %s", keys);
}

void preflight_print(const struct invocation *invocation, const struct forecast *forecast)
{
	if (invocation->options.quiet)
		return;
	g_autoptr(json_t) result = preflight_to_json(forecast);

	print_headline(forecast);
	print_basis(forecast);
	FOR_EACH_POINTER (const struct finding, finding, forecast->cured)
		print_line("Would be cured: %s", finding->detail);
	FOR_EACH_POINTER (const struct gap, gap, forecast->gaps) {
		g_autofree char *sentence = word_gap(gap);
		print_line("Not checked: %s", sentence);
	}
	FOR_EACH_POINTER (const char, note, forecast->notes)
		print_line("Note: %s", note);
	print_findings(invocation, result);
}
