#include "state/accounting/evidence.h"

enum {
	NOTE_SLACK = 5 /* seconds by which a note may lie outside its step's start and end */
};

static void span_free(void *data)
{
	struct kernel_span *span = data;

	g_clear_pointer(&span->nodes, g_hash_table_unref);
	g_array_unref(span->gaps);
	g_free(span);
}

static void array_free(void *array)
{
	g_array_unref(array);
}

void acct_evidence_init(struct acct_evidence *evidence, hostlist_reader *expand)
{
	*evidence = (struct acct_evidence){
		.spans = g_ptr_array_new_with_free_func(span_free),
		.kills_by_job =
			g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, array_free),
		.sluid_kills = g_array_new(FALSE, FALSE, sizeof(struct oom_kill)),
		.bare_kills = g_array_new(FALSE, FALSE, sizeof(struct oom_kill)),
		.notes_by_job = g_hash_table_new_full(NULL, NULL, NULL, array_free),
		.names = g_string_chunk_new(1024),
		.expand = expand,
	};
}

void acct_evidence_clear(struct acct_evidence *evidence)
{
	g_ptr_array_unref(evidence->spans);
	g_hash_table_unref(evidence->kills_by_job);
	g_array_unref(evidence->sluid_kills);
	g_array_unref(evidence->bare_kills);
	g_hash_table_unref(evidence->notes_by_job);
	g_string_chunk_free(evidence->names);
}

struct kernel_span *acct_evidence_add_span(struct acct_evidence *evidence, GHashTable *nodes,
					   bool all_nodes, GArray *gaps)
{
	struct kernel_span *span = g_new(struct kernel_span, 1);

	*span = (struct kernel_span){
		.nodes = nodes, .all_nodes = all_nodes, .gaps = g_array_ref(gaps)};
	g_ptr_array_add(evidence->spans, span);
	return span;
}

/* Job ids and SLUIDs can share one table: a SLUID begins with the cluster's number, so none is as
 * small as a job id. */
bool acct_evidence_add_kill(struct acct_evidence *evidence, struct oom_kill kill)
{
	const uint64_t key = kill.job ? kill.job : kill.sluid;
	GArray *kills =
		key ? g_hash_table_lookup(evidence->kills_by_job, &key) : evidence->bare_kills;

	if (evidence->kills++ >= EVIDENCE_LIMIT)
		return false;
	if (!kills) {
		uint64_t *kept_key = g_new(uint64_t, 1);
		*kept_key = key;
		kills = g_array_new(FALSE, FALSE, sizeof(struct oom_kill));
		g_hash_table_insert(evidence->kills_by_job, kept_key, kills);
	}
	kill.node = kill.node ? g_string_chunk_insert_const(evidence->names, kill.node) : NULL;
	g_array_append_val(kills, kill);
	if (kill.sluid)
		g_array_append_val(evidence->sluid_kills, kill);
	return true;
}

bool acct_evidence_add_note(struct acct_evidence *evidence, uint32_t job, struct slurmd_note note)
{
	GArray *notes = g_hash_table_lookup(evidence->notes_by_job, GUINT_TO_POINTER(job));

	if (evidence->notes++ >= EVIDENCE_LIMIT)
		return false;
	if (!notes) {
		notes = g_array_new(FALSE, FALSE, sizeof(struct slurmd_note));
		g_hash_table_insert(evidence->notes_by_job, GUINT_TO_POINTER(job), notes);
	}
	g_array_append_val(notes, note);
	return true;
}

const GArray *acct_evidence_kills(const struct acct_evidence *evidence, const struct acct_row *row)
{
	const uint64_t id = row->job;

	if (!evidence->kills)
		return NULL;
	const GArray *by_sluid = g_hash_table_lookup(evidence->kills_by_job, &row->sluid);
	return by_sluid ? by_sluid : g_hash_table_lookup(evidence->kills_by_job, &id);
}

const GArray *acct_evidence_notes(const struct acct_evidence *evidence, const struct acct_row *row)
{
	return evidence->notes
		       ? g_hash_table_lookup(evidence->notes_by_job, GUINT_TO_POINTER(row->job))
		       : NULL;
}

bool slurmd_note_fits(const struct slurmd_note *note, const struct acct_row *step)
{
	return !note->time || !step->start || !step->end ||
	       acct_row_spans(step, note->time, NOTE_SLACK);
}

bool acct_row_spans(const struct acct_row *row, int64_t time, int64_t slack)
{
	return time && row->start && row->end && time >= row->start - slack &&
	       time <= row->end + slack;
}
