#include "state/ledger/nodes/rebuilds.h"

#include "state/base/version.h"

enum {
	RECENT_LIMIT = 64,
	LINE_DELAY_SECONDS = 60, /* a flood can hold the log back for this long */
	RECONFIGURE_RESTARTS_SINCE = 231100,
};

const char *const rebuild_kind_names[] = {"restart",     "reconfigure", "partition_update",
					  "debug_flags", "node_change", "rebuild"};

uint32_t rebuild_kinds_that_restart(uint32_t version)
{
	return REBUILD_BIT(REBUILD_RESTART) |
	       (version >= RECONFIGURE_RESTARTS_SINCE ? REBUILD_BIT(REBUILD_RECONFIGURE) : 0);
}

char *rebuild_sentence(const struct rebuild *rebuild)
{
	static const char *const phrases[REBUILD_KINDS] = {
		"a start of slurmctld",    "a reconfigure",           "a partition update",
		"a change of debug flags", "a node added or removed", "an unidentified event",
	};

	return g_strconcat(
		rebuild->maybe_reconfigure ? "a restart or reconfigure" : phrases[rebuild->kind],
		rebuild->proved ? " recomputes" : " may have recomputed", " the counters", NULL);
}

void rebuilds_init(struct rebuilds *rebuilds)
{
	*rebuilds = (struct rebuilds){.recent = g_array_new(FALSE, FALSE, sizeof(struct rebuild)),
				      .lines = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
}

void rebuilds_clear(struct rebuilds *rebuilds)
{
	g_clear_pointer(&rebuilds->recent, g_array_unref);
	g_clear_pointer(&rebuilds->lines, g_array_unref);
}

const struct rebuild *rebuilds_last(const struct rebuilds *rebuilds)
{
	const GArray *recent = rebuilds->recent;

	return recent->len ? &g_array_index(recent, struct rebuild, recent->len - 1) : NULL;
}

bool rebuilds_between(const struct rebuilds *rebuilds, int64_t from, int64_t until,
		      uint64_t after_read)
{
	FOR_EACH_STRUCT (const struct rebuild, rebuild, rebuilds->recent)
		if (rebuild->noticed_read > after_read && rebuild->latest >= from &&
		    rebuild->earliest <= until)
			return true;
	return false;
}

void rebuilds_take_proof(struct rebuilds *rebuilds, int64_t proved_since)
{
	rebuilds->proved_since = MAX(rebuilds->proved_since, proved_since);
}

void rebuilds_take_log_event(struct rebuilds *rebuilds, const struct log_event *event,
			     struct read_stamp last_read)
{
	rebuilds->reconfigure_logged |= event->happening == HAPPENING_RECONFIGURE;
	if (event->kind == LOG_EVENT_REBUILD && rebuilds->lines->len < RECENT_LIMIT)
		g_array_append_val(rebuilds->lines, last_read.number);
}

void rebuilds_take_log_growth(struct rebuilds *rebuilds)
{
	rebuilds->log_grew = true;
}

static const struct rebuild *remember_rebuild(struct rebuilds *rebuilds, struct rebuild rebuild)
{
	if (rebuilds->recent->len == RECENT_LIMIT)
		g_array_remove_index(rebuilds->recent, 0);
	g_array_append_val(rebuilds->recent, rebuild);
	return rebuilds_last(rebuilds);
}

/* Marks the oldest unexplained rebuild line as explained. Returns false if there is none. */
static bool consume_log_line(struct rebuilds *rebuilds)
{
	if (!rebuilds->lines->len)
		return false;
	g_array_remove_index(rebuilds->lines, 0);
	return true;
}

/* Whether a log line that comes now can still belong to the last hint that lacked one. */
static bool hint_is_recent(const struct rebuilds *rebuilds)
{
	return rebuilds->hint.latest &&
	       rebuilds->facts_read.time - rebuilds->hint.latest <= LINE_DELAY_SECONDS;
}

/* Records a hinted rebuild, as proved if a log line backs it. Returns NULL if the log should have a
 * line and has none yet. `after` is when the controller was last seen without the change. */
static const struct rebuild *take_hint(struct rebuilds *rebuilds, struct rebuild rebuild,
				       int64_t after)
{
	const bool logged = consume_log_line(rebuilds);

	if (hint_is_recent(rebuilds))
		after = MIN(after, rebuilds->hint_after); /* the line may be that one's */
	rebuild.proved |= logged;
	if (rebuild.proved) {
		rebuilds_take_proof(rebuilds, after);
		return remember_rebuild(rebuilds, rebuild);
	}
	rebuilds->hint = rebuild;
	rebuilds->hint_after = after;
	return rebuilds->log_tells && rebuilds->log_grew ? NULL
							 : remember_rebuild(rebuilds, rebuild);
}

/* From 23.11 a reconfigure starts a new process too, and only the log tells it from a restart. */
static struct rebuild rebuild_at_boot(const struct controller_facts *facts, bool reconfigure_logged,
				      uint64_t read)
{
	const bool alike = version_number(facts->version) >= RECONFIGURE_RESTARTS_SINCE;

	return (struct rebuild){
		.kind = alike && reconfigure_logged ? REBUILD_RECONFIGURE : REBUILD_RESTART,
		.earliest = facts->boot_time,
		.latest = MAX(facts->boot_time, facts->partition_time),
		.noticed_read = read,
		.proved = true,
		.new_process = true,
		.maybe_reconfigure = alike && !reconfigure_logged,
	};
}

/* Records the rebuilds from before our first read, as far as the timestamps tell: the controller's
 * start, and the last change of the partitions if that came later. They are not reported as new. */
static void remember_earlier_rebuilds(struct rebuilds *rebuilds,
				      const struct controller_facts *facts, uint64_t read)
{
	struct rebuild start = rebuild_at_boot(facts, false, read);
	/* The start itself sets the partitions' timestamp, so allow it a second. */
	const bool changed_since = facts->partition_time > facts->boot_time + 1;

	if (changed_since)
		start.latest = facts->boot_time;
	remember_rebuild(rebuilds, start);
	if (changed_since)
		remember_rebuild(rebuilds,
				 (struct rebuild){.kind = facts->partition_time > facts->config_time
								  ? REBUILD_PARTITION_UPDATE
								  : REBUILD_RECONFIGURE,
						  .earliest = facts->partition_time,
						  .latest = facts->partition_time,
						  .noticed_read = read});
}

static const struct rebuild *take_new_process(struct rebuilds *rebuilds,
					      const struct controller_facts *facts, uint64_t read)
{
	struct rebuild start = rebuild_at_boot(facts, rebuilds->reconfigure_logged, read);

	/* A log that shows this rebuild would have shown a reconfigure too. */
	start.maybe_reconfigure &= !(rebuilds->log_tells && rebuilds->lines->len);
	rebuilds->reconfigure_logged = false;
	consume_log_line(rebuilds);
	return remember_rebuild(rebuilds, start);
}

const struct rebuild *rebuilds_take_facts(struct rebuilds *rebuilds,
					  const struct controller_facts *before,
					  const struct controller_facts *now,
					  struct read_stamp read)
{
	const int64_t last_look = rebuilds->facts_read.time;
	struct rebuild rebuild = {.noticed_read = read.number};

	rebuilds->earlier_facts_read = rebuilds->facts_read;
	rebuilds->facts_read = read;
	/* The lines about rebuilds from before our start are passed over. */
	rebuilds->log_tells = now->logs_rebuilds && rebuilds->earlier_facts_read.number;
	rebuilds_take_proof(rebuilds, now->boot_time);
	if (!rebuilds->recent->len)
		remember_earlier_rebuilds(rebuilds, before ? before : now, read.number);
	if (!before)
		return NULL;
	if (now->boot_time != before->boot_time)
		return take_new_process(rebuilds, now, read.number);

	/* `scontrol setdebugflags` always rebuilds, and so does a request of ours that was
	 * accepted. Ours is a partition update. */
	rebuild.proved =
		now->debug_flags != before->debug_flags ||
		(now->own_rebuild_time && now->own_rebuild_time != before->own_rebuild_time);
	if (now->partition_time != before->partition_time) {
		rebuild.kind = now->config_time != before->config_time ? REBUILD_RECONFIGURE
								       : REBUILD_PARTITION_UPDATE;
		rebuild.earliest = rebuild.latest = now->partition_time;
	} else if (now->debug_flags != before->debug_flags) {
		rebuild.kind = REBUILD_DEBUG_FLAGS;
		rebuild.earliest = rebuild.latest = now->config_time;
	} else if (rebuild.proved) {
		rebuild.kind = REBUILD_PARTITION_UPDATE;
		rebuild.earliest = rebuild.latest = now->own_rebuild_time;
	} else {
		return NULL;
	}
	return take_hint(rebuilds, rebuild, last_look);
}

/* Records a rebuild for log lines that nothing else has explained. A line that came after the facts
 * were asked for is left for the next facts to explain. */
static const struct rebuild *take_unexplained_lines(struct rebuilds *rebuilds,
						    struct read_stamp read)
{
	bool has_unexplained_line = false;

	while (rebuilds->lines->len &&
	       g_array_index(rebuilds->lines, uint64_t, 0) < rebuilds->facts_read.number)
		has_unexplained_line = consume_log_line(rebuilds);
	/* If this round has noticed a rebuild already, take the lines to be about that one. */
	if (!has_unexplained_line ||
	    rebuilds_last(rebuilds)->noticed_read >= rebuilds->facts_read.number)
		return NULL;

	/* A line that comes late proves the recent hint, and takes its kind and its time. */
	const bool late = hint_is_recent(rebuilds);
	const int64_t after = late ? rebuilds->hint_after : rebuilds->earlier_facts_read.time;
	const enum rebuild_kind kind = late ? rebuilds->hint.kind : REBUILD_OTHER;

	rebuilds->hint.latest = 0;
	rebuilds_take_proof(rebuilds, after);
	return remember_rebuild(
		rebuilds, (struct rebuild){kind, after, read.time, read.number, .proved = true});
}

const struct rebuild *rebuilds_take_nodes(struct rebuilds *rebuilds, bool nodes_changed,
					  struct read_stamp previous_read, struct read_stamp read)
{
	const struct rebuild *last = rebuilds_last(rebuilds);
	/* A restart or a reconfigure rereads the node list, which explains a change in it. */
	const bool reread_files = last->noticed_read > previous_read.number &&
				  (last->new_process || last->kind == REBUILD_RECONFIGURE);
	const struct rebuild *noticed =
		nodes_changed && !reread_files
			? take_hint(rebuilds,
				    (struct rebuild){REBUILD_NODE_CHANGE, previous_read.time,
						     read.time, read.number, .proved = false},
				    previous_read.time)
			: take_unexplained_lines(rebuilds, read);

	rebuilds->log_grew = false;
	return noticed;
}
