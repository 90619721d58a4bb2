#include "protocol/accounting/sacct_layout.h"

#include "protocol/accounting/sacct_values.h"
#include "protocol/text/cursor.h"

const char *const sacct_column_names[] = {
	"JobID",          "JobIDRaw",       "SLUID",          "JobName",   "User",   "Account",
	"Partition",      "State",          "Submit",         "Start",     "End",    "Elapsed",
	"NodeList",       "NNodes",         "NTasks",         "AllocCPUS", "ReqMem", "AllocTRES",
	"MaxRSS",         "TotalCPU",       "UserCPU",        "SystemCPU", "AveCPU", "MinCPU",
	"TRESUsageInMax", "TRESUsageInMin", "TRESUsageInTot",
};

static char *trim(char *start, char *end)
{
	while (start < end && *start == ' ')
		start++;
	while (end > start && end[-1] == ' ')
		end--;
	*end = '\0';
	return start;
}

static char *find_delimiter(char *text, const char *delimiter)
{
	char *end = delimiter[1] ? strstr(text, delimiter) : strchrnul(text, *delimiter);

	return end ? end : text + strlen(text);
}

/* A spreadsheet's "a ""b"" c". Returns where it ends, or NULL if this is just a name with a quote.
 */
static char *unquote(char *field, const char *delimiter)
{
	char *close = field + 1;

	while ((close = strchr(close, '"')) && close[1] == '"')
		close += 2;
	if (!close || (close[1] && !begins(close + 1, delimiter)))
		return NULL;
	char *out = field;
	for (const char *in = field + 1; in < close; in += 1 + (*in == '"'))
		*out++ = *in;
	memset(out, ' ', (size_t)(close + 1 - out));
	return close + 1;
}

/* Returns one more than the limit if there are more. */
static uint32_t cut_at_delimiters(char *line, const char *delimiter, char **fields)
{
	const size_t width = strlen(delimiter);

	for (uint32_t count = 0; count < SACCT_FIELD_LIMIT;) {
		char *end = *line == '"' ? unquote(line, delimiter) : NULL;
		if (!end)
			end = *line == *delimiter && width == 1 ? line
								: find_delimiter(line, delimiter);
		const bool last = !*end;
		fields[count++] = trim(line, end);
		if (last)
			return count;
		line = end + width;
	}
	return SACCT_FIELD_LIMIT + 1;
}

static uint32_t cut_at_spaces(char *line, char **fields)
{
	uint32_t count = 0;
	char *rest = NULL;

	for (char *word = strtok_r(line, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
		if (count == SACCT_FIELD_LIMIT)
			return count + 1;
		fields[count++] = word;
	}
	return count;
}

static bool names_text(const char *name)
{
	static const char *const names[] = {
		"JobName",       "Constraints", "SubmitLine", "Comment",   "AdminComment",
		"SystemComment", "WorkDir",     "Extra",      "Container", "StdIn",
		"StdOut",        "StdErr",      "WCKey",      "Licenses"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (g_ascii_strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

static void name_columns(struct sacct_layout *layout, char *const *names)
{
	for (enum sacct_column column = 0; column < SACCT_COLUMNS; column++) {
		layout->position[column] = -1;
		for (uint32_t i = 0; i < layout->count && layout->position[column] < 0; i++)
			if (g_ascii_strcasecmp(names[i], sacct_column_names[column]) == 0 ||
			    (column == COLUMN_CPUS && g_ascii_strcasecmp(names[i], "NCPUS") == 0) ||
			    (column == COLUMN_NODES &&
			     g_ascii_strcasecmp(names[i], "AllocNodes") == 0))
				layout->position[column] = (int32_t)i;
	}
	for (uint32_t i = 0; i < layout->count; i++) {
		layout->is_list[i] = strstr(names[i], "TRES") != NULL;
		layout->is_text[i] = names_text(names[i]);
	}
}

static bool is_header(struct sacct_layout *layout, const char *line)
{
	g_autofree char *copy = g_strdup(line);
	char *names[SACCT_FIELD_LIMIT];
	uint32_t known = 0;

	layout->count = *layout->delimiter ? cut_at_delimiters(copy, layout->delimiter, names)
					   : cut_at_spaces(copy, names);
	if (layout->count > SACCT_FIELD_LIMIT)
		return false;
	name_columns(layout, names);
	for (enum sacct_column column = 0; column < SACCT_COLUMNS; column++)
		known += layout->position[column] >= 0;
	/* The command line above it has the same names, after "sacct". */
	for (uint32_t i = 0; i < layout->count; i++)
		if (strstr(names[i], "sacct"))
			return false;
	if (layout->count > 1 && names[0] == copy)
		layout->second_name_end = (uint32_t)(names[1] - copy) + (uint32_t)strlen(names[1]);
	return known > 1 &&
	       (layout->position[COLUMN_JOB_ID] >= 0 || layout->position[COLUMN_JOB_ID_RAW] >= 0);
}

enum sacct_header sacct_layout_from_header(struct sacct_layout *layout, const char *line)
{
	const char *at = line + strspn(line, "|\" ");
	size_t length = 0;

	if (!strcasestr(line, "JobID"))
		return HEADER_NONE;
	while (g_ascii_isalnum(*at) || *at == '"')
		at++;
	at += strspn(at, " ");
	while (at[length] && !g_ascii_isalnum(at[length]) && !strchr("\" ", at[length]))
		length++;
	struct sacct_layout found = {0};
	if (length >= SACCT_DELIMITER_SIZE)
		return HEADER_NONE;
	memcpy(found.delimiter, at, length);
	if (!is_header(&found, line)) {
		const bool too_wide = found.count > SACCT_FIELD_LIMIT && *found.delimiter;
		/* Empty columns, as a spreadsheet leaves them, look like a longer delimiter. */
		found = (struct sacct_layout){.delimiter = {g_ascii_isalnum(*line) ? *at : *line}};
		if (!is_header(&found, line))
			return too_wide ? HEADER_TOO_WIDE : HEADER_NONE;
	}
	*layout = found;
	return HEADER_TAKEN;
}

bool sacct_layout_take_ruler(struct sacct_layout *layout, const char *line)
{
	uint32_t count = 0;

	if (line[strspn(line, "- |:+\t")] || !strstr(line, "--"))
		return false;
	if (*layout->delimiter || layout->has_ruler)
		return true;
	for (const char *at = strchr(line, '-'); at && count < SACCT_FIELD_LIMIT;
	     at = strchr(at, '-')) {
		layout->starts[count] = (uint32_t)(at - line);
		at += strspn(at, "-");
		layout->ends[count++] = (uint32_t)(at - line);
	}
	layout->has_ruler = count == layout->count;
	/* Before 21.08 the name JobID was set to the right. */
	layout->from_21_08 = layout->position[COLUMN_JOB_ID] == 0 &&
			     layout->ends[0] > strlen("JobID") &&
			     layout->second_name_end == layout->ends[1];
	return true;
}

/* `shift` is what a paste has taken from the front of the line. */
static bool fits_ruler(const struct sacct_layout *layout, const char *line, uint32_t length,
		       uint32_t shift)
{
	for (uint32_t i = 0; i < layout->count && layout->ends[i] - shift < length; i++)
		if (line[layout->ends[i] - shift] != ' ')
			return false;
	for (uint32_t i = 1; i < layout->count && layout->starts[i] - shift < length; i++) {
		const uint32_t end = layout->ends[i] - shift;
		/* A value touches one side of its column. */
		const uint32_t first = layout->starts[i] - shift +
				       (uint32_t)strspn(line + layout->starts[i] - shift, " ");
		if (first < MIN(end, length) && first != layout->starts[i] - shift &&
		    (end > length || line[end - 1] == ' '))
			return false;
	}
	return true;
}

static bool split_table(const struct sacct_layout *layout, char *line, char **fields)
{
	const uint32_t length = (uint32_t)strlen(line);
	const uint32_t first_word = (uint32_t)strcspn(line, " ");
	uint32_t shift = 0;

	if (layout->has_ruler && first_word && first_word < layout->ends[0] &&
	    !fits_ruler(layout, line, length, 0))
		shift = layout->ends[0] - first_word;
	if (!layout->has_ruler || !fits_ruler(layout, line, length, shift))
		return cut_at_spaces(line, fields) == layout->count;
	for (uint32_t i = 0; i < layout->count; i++)
		fields[i] = trim(line + (i ? MIN(layout->starts[i] - shift, length) : 0),
				 line + MIN(layout->ends[i] - shift, length));
	return true;
}

/* Undoes the cuts between `first` and the `extra` fields after it. */
static uint32_t rejoin(const struct sacct_layout *layout, char **fields, uint32_t count,
		       uint32_t first, uint32_t extra)
{
	for (uint32_t k = first; k < first + extra; k++) {
		char *end = fields[k] + strlen(fields[k]);
		memset(end, *layout->delimiter, (size_t)(fields[k + 1] - end));
	}
	memmove(fields + first + 1, fields + first + 1 + extra,
		(count - first - 1 - extra) * sizeof *fields);
	return count - extra;
}

/* The names in a list of TRES are sorted, so the next list begins where they start again. */
static bool continues_list(const char *item, const char *next)
{
	const size_t name = strcspn(next, "=");

	return strchr(item, '=') && next[name] && strncmp(item, next, name + 1) < 0;
}

static bool can_be_in_column(const struct sacct_layout *layout, uint32_t index, const char *text)
{
	enum sacct_column column = 0;
	enum row_state state = ROW_STATE_UNKNOWN;

	while (column < SACCT_COLUMNS && layout->position[column] != (int32_t)index)
		column++;
	switch (column) {
	case COLUMN_JOB_ID:
	case COLUMN_JOB_ID_RAW:
		return sacct_is_job_id(text);
	case COLUMN_STATE:
		return *text && sacct_read_state(text, &state);
	case COLUMN_NODES:
	case COLUMN_CPUS:
		return is_digit(*text);
	case COLUMN_TASKS:
	case COLUMN_REQ_MEM:
	case COLUMN_MAX_RSS:
	case COLUMN_ELAPSED:
	case COLUMN_TOTAL_CPU:
	case COLUMN_USER_CPU:
	case COLUMN_SYSTEM_CPU:
	case COLUMN_AVE_CPU:
	case COLUMN_MIN_CPU:
		return !*text || is_digit(*text);
	default:
		return !layout->is_list[index] || !*text || strchr(text, '=');
	}
}

/* How much of the surplus belongs to the text in column `first` and any texts next to it: the one
 * amount with which the columns up to the next text make sense. False if there is not just one. */
static bool find_share_of_surplus(const struct sacct_layout *layout, char *const *fields,
				  uint32_t first, uint32_t surplus, uint32_t *share)
{
	uint32_t end = first + 1;
	uint32_t fits = 0;

	while (end < layout->count && !layout->is_text[end])
		end++;
	*share = end == layout->count ? surplus : 0;
	if (end == layout->count || end == first + 1)
		return true;
	for (uint32_t extra = 0; extra <= surplus; extra++) {
		uint32_t i = first + 1;
		while (i < end && can_be_in_column(layout, i, fields[i + extra]))
			i++;
		if (i == end && !fits++)
			*share = extra;
	}
	return fits == 1;
}

/* sacct does not quote, so a delimiter can stand in lists and in users' texts. */
static uint32_t mend_surplus(const struct sacct_layout *layout, char **fields, uint32_t count)
{
	for (uint32_t i = 0;
	     *layout->delimiter == ',' && i < layout->count && count > layout->count; i++) {
		uint32_t extra = 0;
		const char *open = strrchr(fields[i], '[');
		bool bracket = open && !strchr(open, ']');
		for (; extra < count - layout->count &&
		       (bracket || (layout->is_list[i] &&
				    continues_list(fields[i + extra], fields[i + extra + 1])));
		     extra++)
			bracket &= !strchr(fields[i + extra + 1], ']');
		count = rejoin(layout, fields, count, i, extra);
	}
	for (uint32_t i = 0; i < layout->count && count > layout->count; i++) {
		uint32_t extra = 0;
		if (!layout->is_text[i])
			continue;
		if (!find_share_of_surplus(layout, fields, i, count - layout->count, &extra))
			return count;
		count = rejoin(layout, fields, count, i, extra);
	}
	while (count > layout->count && !*fields[count - 1])
		count--;
	return count;
}

bool sacct_layout_ends_in_text(const struct sacct_layout *layout, const char *line)
{
	g_autofree char *copy = g_strdup(line);
	char *fields[SACCT_FIELD_LIMIT];
	const uint32_t count = *layout->delimiter
				       ? cut_at_delimiters(copy, layout->delimiter, fields)
				       : UINT32_MAX;

	/* Delimiters in the text can have carried the count past its column. */
	for (uint32_t i = 0; count < layout->count && i < count; i++)
		if (layout->is_text[i] &&
		    (i + 1 == count || !can_be_in_column(layout, i + 1, fields[i + 1])))
			return true;
	return false;
}

bool sacct_layout_split(const struct sacct_layout *layout, char *line,
			char *fields[SACCT_FIELD_LIMIT])
{
	if (!*layout->delimiter)
		return split_table(layout, line, fields);
	uint32_t count = cut_at_delimiters(line, layout->delimiter, fields);
	if (count > layout->count && count <= SACCT_FIELD_LIMIT)
		count = mend_surplus(layout, fields, count);
	return count == layout->count;
}
