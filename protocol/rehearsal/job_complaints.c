#include "protocol/rehearsal/job_complaints.h"

#include <stdbool.h>
#include <string.h>

#include "protocol/text/hostlist.h"
#include "state/base/loops.h"

#define ERROR_MARK "error: "
#define DOWN_MARK "Down nodes: "

static bool is_complaint(const char *line)
{
	static const char *const marks[] = {
		ERROR_MARK, "Killing ",  "Holding ", "Cancelling ", "Removing failed node",
		"Requeue ", " timed out"};

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
		if (strstr(line, marks[i]))
			return true;
	return false;
}

/* "JobId=7", "JobId=5_2(7)", "JobId=6+1(7)" or "job 7". */
static guint job_of(const char *line)
{
	const char *mark = strstr(line, "JobId=");
	const char *number = mark ? mark + strlen("JobId=") : NULL;

	if (!mark && (mark = strstr(line, "job ")))
		number = mark + strlen("job ");
	if (!number)
		return 0;
	const char *rest = number + strspn(number, "0123456789_+");
	return (guint)g_ascii_strtoull(*rest == '(' ? rest + 1 : number, NULL, 10);
}

GHashTable *job_complaints_find(const GPtrArray *lines)
{
	GHashTable *complaints = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (char, line, lines) {
		char *error = strstr(line, ERROR_MARK);
		void *job = GUINT_TO_POINTER(is_complaint(line) ? job_of(line) : 0);
		if (job && !g_hash_table_contains(complaints, job))
			g_hash_table_insert(complaints, job,
					    error ? error + strlen(ERROR_MARK) : line);
	}
	return complaints;
}

GHashTable *job_starts_find(const GPtrArray *lines)
{
	g_autoptr(GHashTable) given_up = g_hash_table_new(NULL, NULL);
	GHashTable *started = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const char, line, lines) {
		void *job = GUINT_TO_POINTER(job_of(line));
		if (strstr(line, "Killing ") || strstr(line, "Requeue "))
			g_hash_table_add(given_up, job);
		if ((strstr(line, "Allocate JobId=") || strstr(line, "Started JobId=")) &&
		    !g_hash_table_contains(given_up, job))
			g_hash_table_add(started, job);
	}
	return started;
}

GHashTable *down_nodes_find(const GPtrArray *lines)
{
	GHashTable *down = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const char, line, lines) {
		const char *mark = strstr(line, DOWN_MARK);
		g_autoptr(GPtrArray) names =
			mark ? hostlist_expand(mark + strlen(DOWN_MARK), NULL) : NULL;
		FOR_EACH_POINTER (const char, name, names)
			g_hash_table_add(down, (void *)g_intern_string(name));
	}
	return down;
}

const char *topology_complaint_find(const GPtrArray *lines)
{
	const char *complaint = NULL;

	FOR_EACH_POINTER (const char, line, lines)
		if (strstr(line, " lack access to ") ||
		    strstr(line, "no switch can reach all nodes"))
			complaint = line;
	return complaint;
}
