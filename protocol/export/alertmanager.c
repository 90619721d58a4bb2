#include "protocol/export/alertmanager.h"

#include <string.h>

#include "protocol/text/safe_text.h"

#define API_PATH "/api/v2/alerts"

enum {
	/* An alert that ended before it could be sent fires this long, to outlast group_wait. */
	LATE_FIRING_MS = 60000,
	RESOLVED_RESENT_MS = 300000,
	ANNOTATION_LIMIT = 2000,
};

struct entry {
	json_t *alert;
	bool open;
	bool late;
	bool told_firing;
	int64_t ended;   /* 0 while it fires */
	int64_t told_ms; /* when its present state was first taken; 0 before */
};

static void entry_free(void *data)
{
	json_decref(((struct entry *)data)->alert);
	g_free(data);
}

void alertmanager_memory_init(struct alertmanager_memory *memory)
{
	memory->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free);
}

void alertmanager_memory_clear(struct alertmanager_memory *memory)
{
	g_hash_table_unref(memory->entries);
}

static void copy_field(json_t *to, const char *name, const json_t *from, const char *key)
{
	const json_t *value = json_object_get(from, key);
	g_autofree char *text = json_is_integer(value) ? g_strdup_printf("%" JSON_INTEGER_FORMAT,
									 json_integer_value(value))
						       : NULL;

	if (json_string_length(value)) {
		g_autofree char *part = g_strndup(json_string_value(value),
						  MIN(json_string_length(value), ANNOTATION_LIMIT));
		text = safe_text(part);
	}
	if (text)
		json_set_text(to, name, text);
}

/* Its leading finding can change, so nothing of that is a label. */
static json_t *labels_of_incident(const json_t *alert)
{
	static const char *const keys[] = {"cluster", "incident", "severity"};
	json_t *labels = json_pack("{ss}", "alertname", "SledgerIncident");

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		copy_field(labels, keys[i], alert, keys[i]);
	return labels;
}

static json_t *labels_of_finding(const json_t *alert)
{
	static const char *const keys[] = {"cluster",  "kind", "severity",
					   "resource", "node", "subject"};
	const size_t count = G_N_ELEMENTS(keys) - (json_object_get(alert, "folded") ? 2 : 0);
	const char *kind = json_get_text(alert, "kind");
	g_autoptr(GString) name = g_string_new("Sledger");
	json_t *labels = json_object();

	for (const char *at = kind; at && *at; at++)
		if (*at != '_')
			g_string_append_c(name,
					  at == kind || at[-1] == '_' ? g_ascii_toupper(*at) : *at);
	json_set_text(labels, "alertname", name->str);
	for (size_t i = 0; i < count; i++)
		copy_field(labels, keys[i], alert, keys[i]);
	return labels;
}

static json_t *labels_of(const json_t *alert)
{
	return json_object_get(alert, "incident_summary") && !json_object_get(alert, "folded")
		       ? labels_of_incident(alert)
		       : labels_of_finding(alert);
}

static json_t *time_text(int64_t seconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(seconds);
	g_autofree char *text = time ? g_date_time_format(time, "%FT%TZ") : NULL;

	return json_text(text);
}

/* A firing alert has no end, so that Alertmanager's own clock decides when it has gone stale. */
static json_t *entry_to_json(const struct entry *entry, int64_t now)
{
	static const char *const fields[][2] = {
		{"summary", "detail"},        {"finding", "id"},
		{"cause", "cause"},           {"culprit", "culprit"},
		{"controller", "controller"}, {"ledger", "ledger"},
		{"repair", "repair"},         {"runbook_url", "runbook"},
		{"incident", "incident"}};
	const json_t *whole = json_object_get(entry->alert, "incident_summary");
	const json_t *folded = json_object_get(entry->alert, "folded");
	json_t *annotations = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		copy_field(annotations, fields[i][0], entry->alert, fields[i][1]);
	copy_field(annotations, "summary", whole, "headline");
	copy_field(annotations, "description", whole ? entry->alert : NULL, "detail");
	copy_field(annotations, "count", folded ? folded : whole, "count");
	copy_field(annotations, "nodes", folded ? folded : whole, "nodes");

	const int64_t end = entry->ended ? MIN(entry->ended, now) : now;
	json_t *object = json_pack(
		"{so so so}", "labels", labels_of(entry->alert), "annotations", annotations,
		"startsAt", time_text(MIN(json_get_number(entry->alert, "first_seen"), end)));
	if (entry->ended)
		json_object_set_new(object, "endsAt", time_text(end));
	return object;
}

static struct entry *entry_for(struct alertmanager_memory *memory, const json_t *alert)
{
	g_autoptr(json_t) labels = labels_of(alert);
	g_autofree char *key = json_line(labels);
	struct entry *entry = g_hash_table_lookup(memory->entries, key);

	if (!entry) {
		entry = g_new0(struct entry, 1);
		entry->alert = json_incref((json_t *)alert);
		g_hash_table_insert(memory->entries, g_steal_pointer(&key), entry);
	}
	return entry;
}

static void fire(struct entry *entry, const json_t *alert)
{
	json_t *before = entry->alert;

	entry->alert = json_incref((json_t *)alert);
	json_decref(before);
	if (entry->ended)
		*entry = (struct entry){.alert = entry->alert};
}

static bool is_among(const json_t *open, const json_t *news)
{
	FOR_EACH_JSON (item, open) {
		const json_t *ids = json_object_get(json_object_get(item, "folded"), "ids");
		FOR_EACH_JSON (id, ids)
			if (json_equal(id, json_object_get(news, "id")))
				return true;
		if (json_get_number(item, "id") == json_get_number(news, "id"))
			return true;
	}
	return false;
}

static void take_news(struct alertmanager_memory *memory, const json_t *open, const json_t *news)
{
	const char *event = json_get_text(news, "event");

	if (g_strcmp0(event, "closed") == 0) {
		entry_for(memory, news);
	} else if (event && strcmp(event, "repair") != 0 && strcmp(event, "reminder") != 0 &&
		   !is_among(open, news)) {
		struct entry *entry = entry_for(memory, news);
		if (entry->told_firing &&
		    json_get_number(entry->alert, "id") == json_get_number(news, "id"))
			return;
		fire(entry, news);
		entry->late = true;
	}
}

json_t *alertmanager_post(struct alertmanager_memory *memory, const json_t *open,
			  const json_t *news, struct moment now)
{
	json_t *post = json_array();
	GHashTableIter each;
	void *value = NULL;

	take_news(memory, open, news);
	FOR_EACH_JSON (item, open) {
		struct entry *entry = entry_for(memory, item);
		fire(entry, item);
		entry->open = true;
		entry->late = false;
	}
	for (g_hash_table_iter_init(&each, memory->entries);
	     g_hash_table_iter_next(&each, NULL, &value);) {
		struct entry *entry = value;
		const int64_t age_ms = entry->told_ms ? now.steady_ms - entry->told_ms : 0;
		if (entry->ended && age_ms > RESOLVED_RESENT_MS) {
			g_hash_table_iter_remove(&each);
			continue;
		}
		if (!entry->ended && !entry->open && (!entry->late || age_ms > LATE_FIRING_MS))
			*entry = (struct entry){.alert = entry->alert,
						.told_firing = entry->told_firing,
						.ended = moment_seconds(now)};
		entry->open = false;
		json_t *alert = entry_to_json(entry, moment_seconds(now));
		/* A test has nobody to resolve it. */
		if (g_strcmp0(json_get_text(entry->alert, "event"), "test") == 0)
			json_object_set_new(
				alert, "endsAt",
				time_text(moment_seconds(now) + LATE_FIRING_MS / SECOND_MS));
		json_array_append_new(post, alert);
	}
	return post;
}

void alertmanager_memory_confirm(struct alertmanager_memory *memory, struct moment now)
{
	FOR_EACH_VALUE (struct entry, entry, memory->entries) {
		entry->told_firing |= !entry->ended;
		entry->told_ms = entry->told_ms ? entry->told_ms : now.steady_ms;
	}
}

char *alertmanager_endpoint(const char *url)
{
	size_t length = strlen(url);

	while (length && url[length - 1] == '/')
		length--;
	g_autofree char *base = g_strndup(url, length);
	return g_strconcat(base, g_str_has_suffix(base, API_PATH) ? "" : API_PATH, NULL);
}
