#include "state/people/telling.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/words.h"
#include "state/people/pending_reason.h"
#include "state/stuck/stuck_wording.h"

enum {
	NAMES_SHOWN = 3
};

void tell(struct telling *telling, const char *format, ...)
{
	GString *text = telling->text;
	va_list arguments;

	g_string_append(text, text->len ? " " : "");

	const size_t start = text->len;

	va_start(arguments, format);
	g_string_append_vprintf(text, format, arguments);
	va_end(arguments);
	text->str[start] = g_ascii_toupper(text->str[start]);
}

void advise(struct telling *telling, const char *format, ...)
{
	va_list arguments;

	if (telling->story->advice)
		return;
	va_start(arguments, format);
	telling->story->advice = g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

void tell_plain_reason(struct telling *telling)
{
	const char *reason = telling->job->profile.reason;
	const char *meaning = phrase_keep(telling, pending_reason_meaning(reason));

	if (meaning)
		tell(telling, "%s.", meaning);
	else
		tell(telling, "Slurm gives the reason %s, which sledger does not know.", reason);
	if (reason && telling->job->partition && strchr(telling->job->partition, ','))
		tell(telling, "That is Slurm's reason for the partition that it tried last.");
	advise(telling, "%s", pending_reason_advice(reason));
}

void advise_on_findings(struct telling *telling)
{
	const GArray *ids = telling->story->findings;
	const struct finding *first = ids->len ? findings_find_id(audit_findings(telling->audit),
								  g_array_index(ids, uint64_t, 0))
					       : NULL;

	if (!viewer_sees_findings(telling->viewer))
		advise(telling, "The fault is not the job's. Tell an admin%s%s.",
		       ids->len ? ", and quote " : "", ids->len ? phrase_findings(telling) : "");
	else if (!first || !first->open)
		advise(telling, "Run 'sledger drains' to see what ends that drain.");
	else if (finding_is_stuck(first))
		advise(telling, "%s", phrase_keep(telling, word_stuck_advice(first)));
	else
		advise(telling, "Run 'sledger explain %" PRIu64 "' to see how to put that right.",
		       first->incident);
}

const char *phrase_keep(struct telling *telling, char *text)
{
	g_ptr_array_add(telling->phrases, text);
	return text;
}

const char *phrase(struct telling *telling, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return phrase_keep(telling, text);
}

const char *phrase_amount(struct telling *telling, const char *resource, uint64_t amount)
{
	return phrase_keep(telling, word_amount(resource, amount));
}

const char *phrase_time(struct telling *telling, int64_t time)
{
	const bool is_ahead = time > telling->now;
	g_autofree char *clock = word_time(time);
	g_autofree char *gap = word_duration(is_ahead ? time - telling->now : telling->now - time);

	return phrase(telling, is_ahead ? "%s (in %s)" : "%s (%s ago)", clock, gap);
}

const char *phrase_names(struct telling *telling, const GPtrArray *names)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; word_list_next(text, i, names->len, NAMES_SHOWN); i++)
		g_string_append(text, names->pdata[i]);
	return phrase_keep(telling, g_string_free(text, FALSE));
}

const char *phrase_findings(struct telling *telling)
{
	const GArray *ids = telling->story->findings;
	GString *text = g_string_new(ids->len == 1 ? "finding " : "findings ");

	for (size_t i = 0; word_list_next(text, i, ids->len, NAMES_SHOWN); i++)
		g_string_append_printf(text, "%" PRIu64, g_array_index(ids, uint64_t, i));
	return phrase_keep(telling, g_string_free(text, FALSE));
}

const char *phrase_job(struct telling *telling, uint32_t id)
{
	const struct job_record *job = audit_find_job(telling->audit, id);

	if (!viewer_sees_job(telling->viewer, job))
		return "another job";
	if (!job)
		return phrase(telling, "job %u", id);

	g_autofree char *slurm_id = job_record_slurm_id(job);

	return job->profile.user ? phrase(telling, "job %s (%s)", slurm_id, job->profile.user)
				 : phrase(telling, "job %s", slurm_id);
}

static int compare_holders(const void *a, const void *b)
{
	const struct holder *left = a;
	const struct holder *right = b;

	if (left->amount != right->amount)
		return left->amount > right->amount ? -1 : 1;
	return (left->job->id > right->job->id) - (left->job->id < right->job->id);
}

const char *phrase_holders(struct telling *telling, GArray *holders, const char *resource)
{
	g_autoptr(GPtrArray) seen = g_ptr_array_new();

	g_array_sort(holders, compare_holders);
	FOR_EACH_STRUCT (struct holder, holder, holders)
		if (viewer_sees_job(telling->viewer, holder->job))
			g_ptr_array_add(seen, holder);
	if (!seen->len)
		return NULL;

	GString *text = g_string_new(NULL);

	for (size_t i = 0; word_list_next(text, i, seen->len, NAMES_SHOWN); i++) {
		const struct holder *holder = seen->pdata[i];

		g_string_append(text, phrase_job(telling, holder->job->id));
		if (resource && holder->amount)
			g_string_append_printf(text, " with %s",
					       phrase_amount(telling, resource, holder->amount));
	}
	if (seen->len < holders->len)
		g_string_append(text, ", among others");
	return phrase_keep(telling, g_string_free(text, FALSE));
}

static int64_t end_of(const struct holder *holder)
{
	return holder->job->end_time ? holder->job->end_time : INT64_MAX;
}

static int compare_ends(const void *a, const void *b)
{
	return (end_of(a) > end_of(b)) - (end_of(a) < end_of(b));
}

void keep_deciding_holders(GArray *holders, uint64_t capacity, uint64_t need)
{
	uint64_t held = 0;
	guint first = holders->len;

	g_array_sort(holders, compare_ends);
	while (first > 0 && held + need <= capacity)
		held += g_array_index(holders, struct holder, --first).amount;
	g_array_remove_range(holders, 0, first);
}

void tell_first_end(struct telling *telling, const GArray *holders)
{
	const struct job_record *first = NULL;

	FOR_EACH_STRUCT (const struct holder, holder, holders)
		if (holder->job->phase == JOB_PHASE_RUNNING &&
		    holder->job->end_time > telling->now &&
		    viewer_sees_job(telling->viewer, holder->job) &&
		    (!first || holder->job->end_time < first->end_time))
			first = holder->job;
	if (first && first->end_time < telling->now + FARTHEST_PLAN_SECONDS)
		tell(telling, "%s reaches its time limit at %s.", phrase_job(telling, first->id),
		     phrase_time(telling, first->end_time));
}

const char *phrase_features(struct telling *telling)
{
	const char *features = telling->request->features;

	return features ? phrase(telling, " with the features %s", features) : "";
}

const struct partition_setup *partition_of(const struct telling *telling)
{
	const struct inventory *rules =
		viewer_sees_partitions(telling->viewer) ? audit_rules(telling->audit) : NULL;

	return rules && telling->job->partition
		       ? inventory_partition(rules, telling->job->partition)
		       : NULL;
}
