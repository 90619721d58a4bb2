#include "protocol/accounting/evidence_files.h"
#include "protocol/accounting/sacct_values.h"
#include "protocol/text/cursor.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/log_frame.h"
#include "protocol/text/tidy.h"
#include "state/base/error.h"

enum {
	HOST_LIMIT = 100000
};

/* The report that one host's kernel is in the middle of. */
struct host {
	struct kernel_span *span;
	bool has_kernel_lines;
	bool victim_named;
	int64_t usage_bytes;
	int64_t first;
	int64_t last;
};

struct reader {
	struct kernel_log_origin origin;
	struct acct_evidence *evidence;
	struct log_clock clock;
	struct kernel_span *declared;
	GHashTable *hosts;
};

static GHashTable *name_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static struct host *host_named(struct reader *reader, const char *word)
{
	g_autofree char *name = word ? g_strndup(word, strcspn(word, " ")) : g_strdup("");
	struct host *host = g_hash_table_lookup(reader->hosts, name);

	if (host || g_hash_table_size(reader->hosts) == HOST_LIMIT)
		return host;
	host = g_new0(struct host, 1);
	host->span = reader->declared;
	if (!host->span) {
		GHashTable *nodes = *name && strcmp(name, "-") != 0 ? name_set() : NULL;
		if (nodes) {
			g_hash_table_add(nodes, g_strdup(name));
			g_hash_table_add(nodes, g_strndup(name, strcspn(name, ".")));
		}
		host->span = acct_evidence_add_span(reader->evidence, nodes, false);
	}
	g_hash_table_insert(reader->hosts, g_steal_pointer(&name), host);
	return host;
}

/* v1: /slurm[_NODE]/uid_U/job_J/step_S. v2: .../[NODE_]slurmstepd.scope/job_J or a SLUID/step_S.
 * Returns false for a cgroup that is not Slurm's. `node` points into the parts. */
static bool read_path(char *const *parts, struct oom_kill *kill)
{
	bool of_slurm = false;

	for (size_t i = 0; parts[i]; i++) {
		const char *part = parts[i];
		char *scope = strstr(parts[i], "_slurmstepd.scope");
		of_slurm |= strstr(part, "slurm") != NULL || begins(part, "job_");
		if (scope) {
			*scope = '\0';
			kill->node = part;
		} else if (skip(&part, "slurm_")) {
			kill->node = part;
		} else if (skip(&part, "job_")) {
			take_number(&part, &kill->job);
		} else if (skip(&part, "step_")) {
			kill->step = step_number_take(&part);
		} else if (of_slurm && !kill->job && !kill->sluid) {
			kill->sluid = sluid_read(part);
		}
	}
	return of_slurm;
}

static bool take_message(struct reader *reader, struct host *host, const char *text, int64_t time)
{
	struct oom_kill kill = {.span = host->span, .time = time, .step = STEP_UNREADABLE};
	uint64_t kilobytes = 0;

	if (skip(&text, "memory: usage ") && take_amount(&text, &kilobytes)) {
		host->usage_bytes = (int64_t)MIN(kilobytes, UINT64_C(1) << 50) << 10;
		return true;
	}
	const bool old_form = skip(&text, "Task in ");
	if (old_form ? strstr(text, " killed as a result") != NULL
		     : begins(text, "oom-kill:") && skip_past(&text, ",task_memcg=")) {
		g_autofree char *path = g_strndup(text, strcspn(text, ", "));
		g_auto(GStrv) parts = g_strsplit(path, "/", -1);
		host->victim_named = true;
		kill.usage_bytes = old_form ? 0 : host->usage_bytes;
		host->usage_bytes = 0;
		return !read_path(parts, &kill) || acct_evidence_add_kill(reader->evidence, kill);
	}
	if (!strstr(text, "Killed process "))
		return true;
	const bool named = host->victim_named;
	host->victim_named = false;
	return named || acct_evidence_add_kill(reader->evidence, kill);
}

/* dmesg has no program's name: "[ 12.345] ", "[Fri Dec 25 09:02:58 2026] " or
 * "2026-12-25T09:02:58,123+00:00 ". */
static const char *after_dmesg_stamp(const struct reader *reader, const char *line, int64_t *time)
{
	const char *at = line + strspn(line, "> ");
	uint32_t seconds = 0;

	if (is_digit(*at))
		return log_time_end(at) && at[strspn(at, "0123456789-T:")] == ',' ? log_time_end(at)
										  : NULL;
	if (!skip(&at, "[") || !strchr(at, ']'))
		return NULL;
	skip_blanks(&at);
	if (take_number(&at, &seconds) && *at == '.')
		*time = reader->origin.boot_time ? reader->origin.boot_time + seconds : 0;
	else if (!g_ascii_isupper(*at) || !*time)
		return NULL;
	return strchr(at, ']') + 1;
}

static bool take_line(struct reader *reader, const char *line)
{
	const struct log_frame frame = log_frame_split(line);
	int64_t time = log_time_read(&reader->clock, frame.stamp) / 1000;
	const char *bare = after_dmesg_stamp(reader, line, &time);
	const bool tagged = frame.program && (begins(frame.program, "kernel:") ||
					      begins(frame.program, "kernel[0]"));

	if (!bare && !frame.program)
		return true;
	struct host *host = host_named(reader, bare ? NULL : frame.host);
	if (!host)
		return false;
	host->first = host->first && (!time || host->first < time) ? host->first : time;
	host->last = MAX(host->last, time);
	if (!bare && !tagged)
		return true;
	host->has_kernel_lines = true;
	const char *message = bare ? bare : frame.message;
	if (bare)
		skip_past(&message, " kernel: "); /* journalctl -o short-monotonic */
	skip_blanks(&message);
	return take_message(reader, host, message, time);
}

/* Other programs' lines show how far a log reaches, if it takes the kernel's at all. */
static bool extend_spans(const struct reader *reader)
{
	GHashTableIter each;
	void *value = NULL;
	bool any = false;

	for (g_hash_table_iter_init(&each, reader->hosts);
	     g_hash_table_iter_next(&each, NULL, &value);) {
		const struct host *host = value;
		struct kernel_span *span = host->span;
		if (!host->has_kernel_lines)
			continue;
		any = true;
		span->first = span->first && (!host->first || span->first < host->first)
				      ? span->first
				      : host->first;
		span->last = MAX(span->last, host->last);
	}
	return any;
}

static bool declare_nodes(struct reader *reader, GError **error)
{
	const bool all = g_strcmp0(reader->origin.nodes, "ALL") == 0;
	g_autoptr(GPtrArray) names =
		reader->origin.nodes && !all ? hostlist_expand(reader->origin.nodes, error) : NULL;
	GHashTable *nodes = names ? name_set() : NULL;

	for (guint i = 0; names && i < names->len; i++)
		g_hash_table_add(nodes, g_steal_pointer(&names->pdata[i]));
	if (all || nodes)
		reader->declared = acct_evidence_add_span(reader->evidence, nodes, all);
	return reader->declared || !reader->origin.nodes;
}

bool kernel_log_read(struct text_file *file, struct kernel_log_origin origin,
		     struct acct_evidence *evidence, GError **error)
{
	g_autoptr(GHashTable) hosts =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct reader reader = {.origin = origin,
				.evidence = evidence,
				.clock = {.latest = origin.latest},
				.hosts = hosts};

	if (!declare_nodes(&reader, error))
		return false;
	for (char *line = NULL; (line = text_file_next(file));) {
		g_autofree char *unpacked = log_frame_unpack_json(line);
		if (!take_line(&reader, text_tidy(unpacked ? unpacked : line)))
			return text_file_fail(file, error, "more than %d kills or %d hosts",
					      EVIDENCE_LIMIT, HOST_LIMIT);
	}
	return text_file_check(file, error) &&
	       (extend_spans(&reader) ||
		fail(error,
		     "%s: no line in it is the kernel's; save it with: journalctl -k -o short-iso",
		     text_file_name(file)));
}
