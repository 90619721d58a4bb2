#include "auditor/daemon/log/journal_follower.h"

#include <stdlib.h>
#include <string.h>
#include <systemd/sd-journal.h>

#include "auditor/common/clock.h"
#include "protocol/text/log_line.h"
#include "state/base/error.h"

#define MESSAGE_FIELD "MESSAGE="

enum {
	ENTRIES_PER_POLL = 4096,
	RECALLED_ENTRIES = 20000,
};

struct journal_follower {
	sd_journal *journal;
	struct log_listener listener;
	char *cursor; /* for free() */
	bool catching_up;
};

static void add_matches(sd_journal *journal, uid_t slurm_uid)
{
	g_autofree char *owner = g_strdup_printf("_UID=%u", slurm_uid);

	sd_journal_add_match(journal, "SYSLOG_IDENTIFIER=slurmctld", 0);
	sd_journal_add_match(journal, "_UID=0", 0);
	sd_journal_add_match(journal, owner, 0);
}

static bool resume(struct journal_follower *follower, const char *cursor)
{
	sd_journal *journal = follower->journal;

	return cursor && sd_journal_seek_cursor(journal, cursor) >= 0 &&
	       sd_journal_next(journal) > 0 && sd_journal_test_cursor(journal, cursor) > 0 &&
	       sd_journal_get_cursor(journal, &follower->cursor) >= 0;
}

/* For g_free(); NULL if it has none. */
static char *message_of_entry(sd_journal *journal, size_t *size)
{
	const size_t name_length = strlen(MESSAGE_FIELD);
	const void *field = NULL;

	if (sd_journal_get_data(journal, "MESSAGE", &field, size) < 0)
		return NULL;
	return g_strndup((const char *)field + name_length,
			 MIN(*size - name_length, LOG_LINE_LIMIT));
}

static int64_t time_of_entry(sd_journal *journal)
{
	uint64_t microseconds = 0;

	sd_journal_get_realtime_usec(journal, &microseconds);
	return (int64_t)(microseconds / G_USEC_PER_SEC);
}

/* Goes over the last entries up to the present one, for what they tell of jobs that are still
 * there. */
static void recall(const struct journal_follower *follower)
{
	sd_journal *journal = follower->journal;
	int left = sd_journal_previous_skip(journal, RECALLED_ENTRIES);
	struct log_event event;

	do {
		g_autofree char *line = message_of_entry(journal, &(size_t){0});

		if (line && log_line_parse(line, &event))
			follower->listener.remark(follower->listener.context, &event,
						  time_of_entry(journal));
	} while (left-- > 0 && sd_journal_next(journal) > 0);
}

struct journal_follower *journal_follower_create(const char *folder, uid_t slurm_uid,
						 const char *cursor, struct log_listener listener,
						 GError **error)
{
	struct journal_follower *follower = g_new0(struct journal_follower, 1);
	const int status = folder ? sd_journal_open_directory(&follower->journal, folder, 0)
				  : sd_journal_open(&follower->journal, SD_JOURNAL_LOCAL_ONLY);
	uint64_t first = 0;

	follower->listener = listener;
	if (status < 0 || sd_journal_get_fd(follower->journal) < 0 ||
	    sd_journal_get_cutoff_realtime_usec(follower->journal, &first, NULL) <= 0) {
		fail(error, "%s",
		     status < 0 ? g_strerror(-status)
				: "there is no systemd journal that this user may read");
		journal_follower_destroy(follower);
		return NULL;
	}
	sd_journal_set_data_threshold(follower->journal, LOG_LINE_LIMIT);
	add_matches(follower->journal, slurm_uid);
	/* The gap comes first, or it would make the lines recalled below count as incomplete. */
	listener.gap(listener.context);
	follower->catching_up = resume(follower, cursor);
	if (!follower->catching_up)
		sd_journal_seek_tail(follower->journal);
	if (follower->catching_up || sd_journal_previous(follower->journal) > 0)
		recall(follower);
	else
		sd_journal_seek_head(follower->journal);
	return follower;
}

void journal_follower_destroy(struct journal_follower *follower)
{
	if (!follower)
		return;
	sd_journal_close(follower->journal);
	free(follower->cursor);
	g_free(follower);
}

static size_t take_entry(const struct journal_follower *follower, struct moment now)
{
	size_t size = 0;
	g_autofree char *line = message_of_entry(follower->journal, &size);
	struct log_event event;

	if (!line || !log_line_parse(line, &event))
		return size;
	follower->listener.remark(follower->listener.context, &event,
				  follower->catching_up ? time_of_entry(follower->journal) : 0);
	if (!(follower->catching_up && event.kind == LOG_EVENT_REBUILD))
		follower->listener.event(follower->listener.context, &event, now);
	return size;
}

bool journal_follower_poll(struct journal_follower *follower)
{
	const struct moment now = clock_now();
	uint32_t entries = 0;
	uint64_t bytes = 0;

	sd_journal_process(follower->journal);
	for (; entries < ENTRIES_PER_POLL && sd_journal_next(follower->journal) > 0; entries++)
		bytes += take_entry(follower, now);
	follower->catching_up &= entries == ENTRIES_PER_POLL;
	if (!entries)
		return false;
	free(g_steal_pointer(&follower->cursor));
	sd_journal_get_cursor(follower->journal, &follower->cursor);
	follower->listener.grew(follower->listener.context, bytes, -1);
	return entries == ENTRIES_PER_POLL;
}

int journal_follower_fd(const struct journal_follower *follower)
{
	return sd_journal_get_fd(follower->journal);
}

const char *journal_follower_cursor(const struct journal_follower *follower)
{
	return follower->cursor;
}
