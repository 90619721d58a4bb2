#include "state/books/rebuilds.h"

enum {
	RECENT_LIMIT = 64
};

const char *const rebuild_kind_names[] = {"restart",     "reconfigure", "partition_update",
					  "debug_flags", "node_change", "rebuild"};
const char *const rebuild_kind_phrases[] = {
	"a start of slurmctld",    "a reconfigure",           "a partition update",
	"a change of debug flags", "a node added or removed", "a rebuild",
};

void rebuilds_init(struct rebuilds *rebuilds)
{
	*rebuilds = (struct rebuilds){.recent = g_array_new(FALSE, FALSE, sizeof(struct rebuild))};
}

void rebuilds_clear(struct rebuilds *rebuilds)
{
	g_clear_pointer(&rebuilds->recent, g_array_unref);
}

const struct rebuild *rebuilds_last(const struct rebuilds *rebuilds)
{
	const GArray *recent = rebuilds->recent;

	return recent->len ? &g_array_index(recent, struct rebuild, recent->len - 1) : NULL;
}

static const struct rebuild *add(struct rebuilds *rebuilds, struct rebuild rebuild)
{
	if (rebuilds->recent->len == RECENT_LIMIT)
		g_array_remove_index(rebuilds->recent, 0);
	g_array_append_val(rebuilds->recent, rebuild);
	rebuilds->count++;
	rebuilds->logged_during_read = 0;
	return rebuilds_last(rebuilds);
}

void rebuilds_take_log_line(struct rebuilds *rebuilds, struct read_stamp last_read)
{
	if (!rebuilds->logged_during_read)
		rebuilds->logged_after = last_read.time;
	rebuilds->logged_during_read = last_read.number + 1;
}

/* The last rebuild before we looked, as far as the timestamps tell. */
static enum rebuild_kind kind_of_last(const struct controller_facts *facts)
{
	if (facts->partition_time > facts->config_time)
		return REBUILD_PARTITION_UPDATE;
	return facts->partition_time <= facts->boot_time + 1 ? REBUILD_RESTART
							     : REBUILD_RECONFIGURE;
}

const struct rebuild *rebuilds_take_facts(struct rebuilds *rebuilds,
					  const struct controller_facts *before,
					  const struct controller_facts *now, uint64_t read)
{
	struct rebuild rebuild = {kind_of_last(now), now->partition_time, now->partition_time,
				  read};

	if (!before || now->boot_time != before->boot_time) {
		if (before)
			rebuild = (struct rebuild){REBUILD_RESTART, now->boot_time,
						   MAX(now->boot_time, now->partition_time), read};
	} else if (now->partition_time != before->partition_time) {
		rebuild.kind = now->config_time != before->config_time ? REBUILD_RECONFIGURE
								       : REBUILD_PARTITION_UPDATE;
	} else if (now->debug_flags != before->debug_flags) {
		rebuild = (struct rebuild){REBUILD_DEBUG_FLAGS, now->config_time, now->config_time,
					   read};
	} else {
		/* Facts restored from the journal: remember the last rebuild, but it is no news. */
		if (!rebuilds->recent->len)
			add(rebuilds, rebuild);
		return NULL;
	}
	add(rebuilds, rebuild);
	return before ? rebuilds_last(rebuilds) : NULL;
}

const struct rebuild *rebuilds_take_nodes(struct rebuilds *rebuilds, bool nodes_changed,
					  uint64_t facts_read, struct read_stamp previous_read,
					  struct read_stamp read)
{
	const bool logged = rebuilds->logged_during_read != 0;

	/* A line that came after the facts were asked for is left for the next facts to explain. */
	if (logged && rebuilds->logged_during_read <= facts_read)
		return add(rebuilds,
			   (struct rebuild){nodes_changed ? REBUILD_NODE_CHANGE : REBUILD_OTHER,
					    rebuilds->logged_after, read.time, read.number});
	if (nodes_changed && !logged && rebuilds_last(rebuilds)->latest < previous_read.time)
		return add(rebuilds, (struct rebuild){REBUILD_NODE_CHANGE, previous_read.time,
						      read.time, read.number});
	return NULL;
}
