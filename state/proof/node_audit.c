#include "state/proof/node_audit.h"

#include "state/findings/wording.h"

struct gres_release {
	const char *name;
	int64_t time;
};

void node_audit_take_reading(struct node_audit *node, const struct node_reading *reading,
			     uint64_t read)
{
	/* A hidden node keeps its last reading, which is all that is known of it. */
	if (!reading->hidden) {
		node_reading_clear(&node->reading);
		node->reading = node_reading_copy(reading);
	}
	node->subject.listed = !reading->hidden;
	node->subject.hidden = reading->hidden;
	node->listed_read = read;
	node->subject.settled = false;
}

static struct gres_release *find_release(const struct node_audit *node, const char *name)
{
	FOR_EACH_STRUCT (struct gres_release, release, node->gres_releases)
		if (release->name == name)
			return release;
	return NULL;
}

void node_audit_take_posting(struct node_audit *node, const struct posting *posting,
			     struct findings *findings)
{
	const struct gres_list *gres = &posting->share->gres;

	subject_audit_take_posting(&node->subject, posting, findings);
	if (posting->kind != POSTING_RELEASE)
		return;
	for (uint32_t i = 0; i < gres->length; i++) {
		const struct gres_release release = {gres->items[i].name, posting->time};
		struct gres_release *last = find_release(node, release.name);
		if (last)
			last->time = MAX(last->time, release.time);
		else
			g_array_append_val(node->gres_releases, release);
	}
}

/* Whether what looks like a GRES leak may be only text from before the last rebuild. A rebuild
 * clears a GRES counter but not its cached text, unless it charges a job again. */
static bool text_may_be_stale(const struct node_audit *node, const struct judgement *judgement,
			      const struct comparison *comparison, const struct balance *balance)
{
	const struct rebuild *rebuild = rebuilds_last(judgement->rebuilds);

	if (!balance->cached_text || balance->agreement != COUNTER_ABOVE || balance->low ||
	    rebuild->new_process)
		return false;

	const struct finding *leak =
		subject_audit_finding(&node->subject, FINDING_LEAK, balance->resource);
	const struct gres_release *release =
		find_release(node, resource_gres_name(balance->resource));
	const struct balance *memory = comparison_find(comparison, resource_memory());
	int64_t written = release ? release->time : 0;

	/* A leak that was proved after the last rebuild is real. Otherwise the text is stale if it
	 * was last written, at a release or before the leak was seen, ahead of that rebuild. */
	if (leak && !subject_audit_was_rebuilt_since(&node->subject, leak))
		return false;
	if (leak)
		written = MAX(written, leak->first_seen - 1);
	/* If both fell in one second, the text counts as stale unless memory has leaked too: a
	 * rebuild that came second would have cured the memory. */
	if (written == rebuild->latest)
		return !memory || memory->agreement != COUNTER_ABOVE;
	return written < rebuild->latest;
}

/* Sets `capacity_known`, and `configured` if a GRES has lost capacity. A GRES that Slurm lists with
 * a count of 0, but that is configured with more, has been lost by Slurm: an admin who sets a count
 * to 0 takes the GRES off the list. If the config files do not give the count, it is at least what
 * the jobs hold. */
static void check_capacity(const struct node_reading *reading, struct balance *balance)
{
	const char *name = resource_gres_name(balance->resource);

	balance->capacity_known = balance->resource == resource_memory() ||
				  (reading->registered && reading->gres_readable);
	for (uint32_t i = 0; name && balance->capacity_known && i < reading->gres.length; i++) {
		if (reading->gres.items[i].name != name || reading->gres.items[i].count)
			continue;
		const struct gres_total configured =
			gres_list_total(&reading->gres_configured, name);
		const uint64_t least = configured.listed ? configured.count : balance->held;
		if (least <= balance->capacity)
			return;
		balance->configured = least;
		balance->configured_is_bound = !configured.listed;
		balance->capacity_known = false;
	}
}

/* Sets `bare_devices` if Slurm has put the node's shards on only some of its GPUs. A site can do
 * that on purpose, in gres.conf. Where GPUs have a type, Slurm's mistake shows in a further entry
 * with no type and no shards. */
static void check_spread_of_shards(const struct node_reading *reading, struct balance *balance)
{
	const char *shard = g_intern_static_string("shard");
	bool has_empty_entry = false;

	if (resource_gres_name(balance->resource) != shard || !balance->capacity_known ||
	    reading->invalid || balance->capacity < balance->device_capacity ||
	    balance->device_capacity < 2)
		return;
	for (uint32_t i = 0; i < reading->gres.length; i++) {
		const struct gres_item *item = &reading->gres.items[i];

		has_empty_entry |= item->name == shard && !item->type && !item->count;
	}

	const uint32_t bare = gres_list_total(&reading->gres_used, shard).bare_devices;

	/* Before 23.11 Slurm does not show how many GPUs have none. */
	if (has_empty_entry || (bare && reading->shards_meant_for_all_gpus)) {
		balance->bare_devices = CLAMP(bare, 1, balance->device_capacity);
		balance->configured_is_bound = !bare;
	}
}

/* Compares the node's counters with its jobs, then checks each for lost capacity. A GRES that may
 * look too high only because of stale text becomes unverified, so that it raises no false leak. */
static struct comparison compare(const struct subject_audit *subject,
				 const struct judgement *judgement)
{
	const struct node_audit *node = (const struct node_audit *)subject;
	const struct comparison comparison = compare_node(&(struct comparison_input){
		judgement->ledger, subject->books, &node->reading, judgement->facts,
		judgement->node_read, judgement->listing_time, judgement->report_frozen,
		subject_audit_finding(subject, FINDING_DOUBLE_BOOKED, resource_cpu()) != NULL});

	FOR_EACH_STRUCT (struct balance, balance, comparison.balances) {
		check_capacity(&node->reading, balance);
		check_spread_of_shards(&node->reading, balance);
		if (text_may_be_stale(node, judgement, &comparison, balance)) {
			balance->agreement = COUNTER_UNVERIFIED;
			balance->doubt = DOUBT_STALE_TEXT;
		}
	}
	return comparison;
}

/* Whether the finding lists this job: any that has the resource, or for `double_booked` only those
 * on the contested cores or devices. Shards and MPS count there, being slices of a GPU. */
static bool is_involved(const struct holding *holding, const struct balance *balance,
			enum finding_kind kind)
{
	if (kind != FINDING_DOUBLE_BOOKED)
		return balance->resource == resource_cpu() ||
		       share_amount(&holding->share, balance->resource);
	if (balance->resource == resource_cpu())
		return holding->job->record.phase == JOB_PHASE_RUNNING &&
		       index_set_overlaps(&holding->share.cores, &balance->contested);
	const char *name = resource_gres_name(balance->resource);
	for (uint32_t i = 0; i < holding->share.gres.length; i++) {
		const struct gres_item *item = &holding->share.gres.items[i];
		if ((item->name == name || gres_is_shared(item->name)) &&
		    index_set_overlaps(&item->devices, &balance->contested))
			return true;
	}
	return false;
}

/* Lists in the finding the involved jobs that were certainly on the node during the read. */
static void describe(const struct subject_audit *subject, const struct balance *balance,
		     struct read_stamp read, struct finding *finding)
{
	FOR_EACH_POINTER (const struct holding, holding, subject->books->holders)
		if (holding_presence(holding, read) == PRESENCE_YES &&
		    is_involved(holding, balance, finding->kind))
			job_ids_add(finding->jobs, holding->job_id);
}

/* Has the cause of each new difference on the node searched for. Returns false if a later round has
 * to look again. */
static bool diagnose(struct subject_audit *subject, const struct judgement *judgement)
{
	g_autoptr(GPtrArray) findings = subject_audit_findings(subject);
	const struct live_case live = subject_audit_case(subject, judgement->facts,
							 judgement->ledger, judgement->rebuilds);

	return drift_window_take(&subject->window,
				 &(struct drift_state){&live, findings,
						       subject_audit_has_open_drift(subject),
						       subject_audit_is_confirming(subject)},
				 judgement);
}

static const enum finding_kind node_kinds[] = {FINDING_UNDERCOUNT,    FINDING_LEAK,
					       FINDING_WRONG_DEVICES, FINDING_DOUBLE_BOOKED,
					       FINDING_OVERCOMMIT,    FINDING_LOST_CAPACITY};

static const struct scope node_scope = {
	"node",  "node",   node_kinds,        G_N_ELEMENTS(node_kinds),
	compare, describe, word_node_finding, diagnose};

struct node_audit *node_audit_create(struct subject_books *books)
{
	struct node_audit *node = g_new0(struct node_audit, 1);

	subject_audit_init(&node->subject, &node_scope, books->name, books);
	node->subject.node = &node->reading;
	node->gres_releases = g_array_new(FALSE, FALSE, sizeof(struct gres_release));
	return node;
}

void node_audit_destroy(struct node_audit *node)
{
	subject_audit_clear(&node->subject);
	node_reading_clear(&node->reading);
	g_array_unref(node->gres_releases);
	g_clear_pointer(&node->stuck, g_ptr_array_unref);
	g_free(node);
}

GPtrArray *node_audit_findings(const struct node_audit *node)
{
	GPtrArray *findings = subject_audit_findings(&node->subject);

	FOR_EACH_POINTER (struct finding, finding, node->stuck)
		g_ptr_array_add(findings, finding);
	return findings;
}

const struct finding *node_audit_stuck(const struct node_audit *node, enum finding_kind kind)
{
	FOR_EACH_POINTER (const struct finding, finding, node->stuck)
		if (finding->kind == kind)
			return finding;
	return NULL;
}
