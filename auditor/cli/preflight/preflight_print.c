/* A forecast as text and as JSON. */
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/records.h"
#include "auditor/cli/preflight/preflight.h"
#include "protocol/json/defect_json.h"
#include "protocol/json/finding_json.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/time_text.h"
#include "state/rehearsal/headline.h"
#include "state/rehearsal/trials.h"

enum {
	CHANGES_SHOWN = 40
};

static const struct {
	const char *field; /* of its names */
	const char *label;
} gap_words[GAP_KINDS] = {
	[GAP_EDITS] = {"files", "the edits in "},
	[GAP_COMMAND] = {NULL, "the command"},
	[GAP_STAND_INS] = {"nodes", "nodes "},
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
	const bool of_nodes = g_strcmp0(gap_words[gap->kind].field, "nodes") == 0;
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

static json_t *changes_to_json(const struct forecast *forecast)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct change, change, forecast->changes)
		json_array_append_new(array, json_pack("{ss so so so so so}", "scope",
						       change_scope_names[change->scope], "names",
						       names_to_json(change->names), "key",
						       json_text(change->key), "old",
						       json_text(change->before), "new",
						       json_text(change->after), "triggers",
						       rebuild_kinds_to_json(change->triggers)));
	return array;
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
	json_object_set_new(object, "tried", rebuild_kinds_to_json(forecast->rehearsed));
	json_set_amount(object, "stand_ins", forecast->stand_ins);
	json_set_flag(object, "kept_time", forecast->kept_time);
	json_set_text(object, "loaded_files", forecast->loaded_folder);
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
	json_set_number(result, "status", forecast_outcome(forecast));
	json_object_set_new(result, "rehearsal", rehearsal_to_json(forecast));
	json_object_set_new(result, "changes", changes_to_json(forecast));
	json_object_set_new(result, "cured", findings_to_json(forecast->cured));
	json_object_set_new(result, "unchecked", unchecked);
	return result;
}

json_t *aftermath_to_json(const struct forecast *aftermath)
{
	return json_pack("{so so}", "changes", changes_to_json(aftermath), "findings",
			 findings_to_json(aftermath->hazards));
}

static const char *word_value(const char *value)
{
	return *value ? value : "(none)";
}

/* "main: MaxTime 2-00:00:00 -> 12:00:00". */
static char *word_change(const struct change *change)
{
	const char *scope = change_scope_names[change->scope];
	g_autofree char *names = change->scope == CHANGE_OF_NODE ? hostlist_compress(change->names)
								 : join(change->names);

	if (!change->before || !change->after)
		return g_strdup_printf("%s: %s %s", names, scope,
				       change->before ? "removed" : "added");
	return g_strdup_printf("%s%s%s %s -> %s", names, *names ? ": " : "", change->key,
			       word_value(change->before), word_value(change->after));
}

/* Where both a restart and a reconfigure were asked about and tried, and only one has this effect.
 */
static const char *word_only(const struct forecast *forecast, uint32_t triggers)
{
	if ((forecast->rehearsed & forecast->asked & RECONFIGURE_OR_RESTART) !=
		    RECONFIGURE_OR_RESTART ||
	    (triggers & RECONFIGURE_OR_RESTART) == RECONFIGURE_OR_RESTART)
		return "";
	return rebuild_kinds_have(triggers, REBUILD_RESTART) ? " (only at a restart)"
							     : " (only at a reconfigure)";
}

static void print_changes(const struct invocation *invocation, const struct forecast *forecast,
			  const char *heading)
{
	const guint count = forecast->changes->len;
	const guint shown = invocation->options.all ? count : MIN(count, CHANGES_SHOWN);

	if (count)
		print_line("%s:", heading);
	for (guint i = 0; i < shown; i++) {
		const struct change *change = forecast->changes->pdata[i];
		g_autofree char *words = word_change(change);
		print_line("   %s%s", words, word_only(forecast, change->triggers));
	}
	if (shown < count)
		print_line("   and %u more; -a lists them", count - shown);
}

static void print_basis(const struct forecast *forecast)
{
	g_autofree char *saved = time_text_format(forecast->saved_at);

	if (forecast->basis == BASIS_UNREHEARSED)
		print_line("Could not rehearse on a test copy of slurmctld: %s; %s",
			   forecast->obstacle, forecast->remedy);
	if (forecast->basis == BASIS_REHEARSAL)
		print_line("Rehearsed on a test copy: %s %s%s%s", forecast->slurmctld,
			   forecast->version ? forecast->version : "(release unknown)",
			   forecast->saved_at
				   ? ", with the jobs and nodes as slurmctld saved them at "
				   : "",
			   forecast->saved_at ? saved : "");
}

void preflight_print(const struct invocation *invocation, const struct forecast *forecast)
{
	if (invocation->options.quiet)
		return;
	g_autoptr(json_t) result = preflight_to_json(forecast);
	g_autofree char *headline = forecast_headline(forecast);

	print_line("%s", headline);
	print_basis(forecast);
	print_changes(invocation, forecast, "Would change");
	FOR_EACH_POINTER (const struct finding, finding, forecast->cured)
		print_line("Would be corrected: %s", finding->detail);
	FOR_EACH_POINTER (const struct gap, gap, forecast->gaps) {
		g_autofree char *sentence = word_gap(gap);
		print_line("Not checked: %s", sentence);
	}
	FOR_EACH_POINTER (const char, note, forecast->notes)
		print_line("Note: %s", note);
	print_findings(invocation, result);
}

void aftermath_print(const struct invocation *invocation, const struct forecast *aftermath)
{
	print_changes(invocation, aftermath, "Changed");
	if (aftermath->hazards->len)
		print_line("Hurt:");
	FOR_EACH_POINTER (const struct finding, harm, aftermath->hazards) {
		g_autofree char *jobs = job_ids_format(harm->jobs);
		print_line("   %s%s%s", harm->detail, *jobs ? "; Jobs=" : "", jobs);
	}
}
