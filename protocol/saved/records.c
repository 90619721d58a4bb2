#include "protocol/saved/records.h"

#include <inttypes.h>

#include "protocol/text/cursor.h"
#include "protocol/text/tidy.h"
#include "state/base/error.h"

static const char *const entities[] = {[DUMP_NODES] = "node", [DUMP_JOBS] = "job"};

struct reader {
	struct text_file *file;
	enum dump_kind kind;
	dump_record_handler *handler;
	void *context;
	GString *record;
	uint64_t record_line;
	uint64_t records[2];
	bool said_none;
};

const char *dump_find(const char *text, const char *key)
{
	for (const char *at = text; at && (at = strstr(at, key)); at++)
		if (at > text && g_ascii_isspace(at[-1]))
			return at + strlen(key);
	return NULL;
}

char *dump_word(const char *text, const char *key)
{
	const char *value = dump_find(text, key);

	return value ? g_strndup(value, strcspn(value, " \t\n")) : NULL;
}

bool dump_amount(const char *text, const char *key, uint64_t *amount)
{
	const char *value = dump_find(text, key);

	return value && take_amount(&value, amount) && (!*value || g_ascii_isspace(*value)) &&
	       *amount < UINT64_C(1) << 40;
}

uint32_t dump_count(const char *text, const char *key)
{
	uint64_t amount = 0;

	return dump_amount(text, key, &amount) ? (uint32_t)MIN(amount, UINT32_MAX) : 0;
}

static bool opens_job(const char *line)
{
	uint32_t id = 0;

	if (!skip(&line, "JobId=") || !take_number(&line, &id))
		return false;
	skip_blanks(&line);
	return !*line || begins(line, "JobName=") || begins(line, "Name=") ||
	       begins(line, "ArrayJobId=") || begins(line, "HetJobId=") ||
	       begins(line, "PackJobId=");
}

static bool finish_record(struct reader *reader, GError **error)
{
	g_autoptr(GError) reason = NULL;

	if (reader->record->len && !reader->handler(reader->context, reader->record->str, &reason))
		return fail(error, "%s:%" PRIu64 ": %s; save it again with: scontrol -a -d show %s",
			    text_file_name(reader->file), reader->record_line, reason->message,
			    entities[reader->kind]);
	g_string_truncate(reader->record, 0);
	return true;
}

static bool take_line(struct reader *reader, const char *line, GError **error)
{
	const bool node = begins(line, "NodeName=");
	bool wanted = reader->record->len > 0;

	if (node || opens_job(line)) {
		if (!finish_record(reader, error))
			return false;
		reader->records[node ? DUMP_NODES : DUMP_JOBS]++;
		reader->record_line = text_file_line_number(reader->file);
		wanted = node == (reader->kind == DUMP_NODES);
	}
	reader->said_none |= begins(line, "No jobs in the system");
	if (wanted)
		g_string_append_printf(reader->record, "\n%s", line);
	if (reader->record->len > DUMP_RECORD_LIMIT || text_file_line_was_cut(reader->file))
		return text_file_fail(reader->file, error,
				      "a line is longer than %d MiB, or a record than %d MiB",
				      TEXT_LINE_LIMIT >> 20, DUMP_RECORD_LIMIT >> 20);
	return true;
}

bool dump_read_records(struct text_file *file, enum dump_kind kind, dump_record_handler *handler,
		       void *context, GError **error)
{
	g_autoptr(GString) record = g_string_new(NULL);
	struct reader reader = {.file = file,
				.kind = kind,
				.handler = handler,
				.context = context,
				.record = record};

	for (char *line = NULL; (line = text_file_next(file));) {
		text_tidy(line);
		if (!take_line(&reader, line + strspn(line, "> \t"), error))
			return false;
	}
	if (!text_file_check(file, error) || !finish_record(&reader, error))
		return false;
	if (reader.records[kind] || (kind == DUMP_JOBS && reader.said_none))
		return true;
	if (reader.records[!kind])
		return fail(error, "%s: it lists %ss, not %ss; are --nodes and --jobs swapped?",
			    text_file_name(file), entities[!kind], entities[kind]);
	return fail(error, "%s: there is no %s record in it; save one with: scontrol -a -d show %s",
		    text_file_name(file), entities[kind], entities[kind]);
}
