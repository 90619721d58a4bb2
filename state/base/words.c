#include "state/base/words.h"

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

static char *word_unit(const char *resource, bool singular)
{
	/* A resource, and its unit in the singular and the plural. */
	static const char *const units[][3] = {
		{"mem", "MB", "MB"},
		{"cpu", "CPU", "CPUs"},
		{"gres/gpu", "GPU", "GPUs"},
		{"gres/shard", "shard", "shards"},
		{"node", "node", "nodes"},
		{"license", "licence", "licences"},
		{"jobs", "running job", "running jobs"},
		{"submitted", "submitted job", "submitted jobs"},
		{"accruing", "job accruing priority", "jobs accruing priority"},
	};
	/* "run_minutes/cpu" gives "CPU run minutes". A resource that is not in the table is its own
	 * unit, without its prefix: "gres/nic" gives "nic". */
	const bool in_minutes = g_str_has_prefix(resource, "run_minutes/");
	const char *name = in_minutes ? strchr(resource, '/') + 1 : resource;
	const char *unit = strchr(name, '/') ? strchr(name, '/') + 1 : name;

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (strcmp(name, units[i][0]) == 0)
			unit = units[i][singular || in_minutes ? 1 : 2];
	return g_strconcat(unit, in_minutes ? " run minutes" : "", NULL);
}

char *word_amount(const char *resource, uint64_t amount)
{
	g_autofree char *unit = word_unit(resource, amount == 1);

	return g_strdup_printf("%" PRIu64 " %s", amount, unit);
}

char *word_resource(const char *resource)
{
	return strcmp(resource, "mem") == 0 ? g_strdup("memory") : word_unit(resource, false);
}

char *word_duration(int64_t seconds)
{
	const int64_t minutes = seconds / 60;
	const int64_t hours = minutes / 60;

	if (minutes < 2)
		return g_strdup_printf("%" PRId64 " s", seconds);
	if (hours < 2)
		return g_strdup_printf("%" PRId64 " min", minutes);
	if (hours < 48)
		return g_strdup_printf("%" PRId64 " h", hours);
	return g_strdup_printf("%" PRId64 " days", hours / 24);
}

bool word_list_next(GString *text, size_t index, size_t count, size_t most_shown)
{
	if (index >= count)
		return false;
	if (index >= most_shown) {
		g_string_append_printf(text, " and %zu more", count - index);
		return false;
	}
	g_string_append(text, index ? ", " : "");
	return true;
}

char *word_time_limit(uint64_t minutes)
{
	const uint64_t days = minutes / 60 / 24;
	g_autofree char *rest =
		g_strdup_printf("%02" PRIu64 ":%02" PRIu64 ":00", minutes / 60 % 24, minutes % 60);

	return days ? g_strdup_printf("%" PRIu64 "-%s", days, rest) : g_steal_pointer(&rest);
}

char *word_time(int64_t seconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(seconds);

	return time ? g_date_time_format(time, "%FT%T") : g_strdup("None");
}
