/* Reads what licences, associations and QOS count, and passes on what has changed.
 *
 * The controller answers for all associations and QOS under one lock, so those are one instant. */
#include <string.h>

#include "protocol/slurm/fingerprint.h"
#include "protocol/slurm/reader.h"

/* One reply about associations and QOS, while it is turned into readings. */
struct translation {
	GArray *readings;
	uint32_t tres_count;
	const char **tres; /* NULL for one that is not counted */
	const char **run_minutes;
	GHashTable *qos_names;  /* by id */
	GHashTable *user_names; /* by uid */
	bool qos_enforced;
	bool budgets_are_safe;
};

/* What an association, a QOS or one of its rows counts, or is limited to. */
struct figures {
	uint32_t submitted;
	uint32_t jobs;
	uint32_t accruing;
	const uint64_t *tres;
	const uint64_t *run;
};

static void add_figure(GArray *draft, const char *resource, uint64_t value, bool is_limit)
{
	if (resource && (value || is_limit))
		amounts_draft_add(draft, resource, MIN(value, INT64_MAX), MIN(value, INT64_MAX));
}

static void add_tres(GArray *draft, const struct translation *reply, struct figures figures,
		     bool are_limits)
{
	for (uint32_t i = 0; figures.tres && i < reply->tres_count; i++)
		if (!are_limits || figures.tres[i] < NO_VAL64)
			add_figure(draft, reply->tres[i], figures.tres[i], are_limits);
	/* The limits are in minutes and the counters in seconds. */
	for (uint32_t i = 0; figures.run && i < reply->tres_count; i++)
		if (!are_limits || figures.run[i] < INT64_MAX / 60)
			add_figure(draft, reply->run_minutes[i],
				   figures.run[i] * (are_limits ? 60 : 1), are_limits);
}

static const struct amounts *amounts_of(const struct translation *reply, struct figures figures,
					bool are_limits)
{
	const char *const names[] = {RESOURCE_SUBMITTED, RESOURCE_JOBS, RESOURCE_ACCRUING};
	const uint32_t counts[] = {figures.submitted, figures.jobs, figures.accruing};
	g_autoptr(GArray) draft = amounts_draft();

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		if (!are_limits || counts[i] < NO_VAL)
			add_figure(draft, g_intern_static_string(names[i]), counts[i], are_limits);
	add_tres(draft, reply, figures, are_limits);
	return amounts_share(draft);
}

static const struct amounts *used(const struct translation *reply, uint32_t submitted,
				  uint32_t jobs, uint32_t accruing, const uint64_t *tres,
				  const uint64_t *run)
{
	return amounts_of(reply, (struct figures){submitted, jobs, accruing, tres, run}, false);
}

static const struct amounts *limits(const struct translation *reply, uint32_t submitted,
				    uint32_t jobs, uint32_t accruing, const uint64_t *tres,
				    const uint64_t *run)
{
	return amounts_of(reply, (struct figures){submitted, jobs, accruing, tres, run}, true);
}

static const struct amounts *job_limits(const struct translation *reply, uint32_t minutes,
					const uint64_t *tres, const uint64_t *run,
					const uint64_t *per_node)
{
	g_autoptr(GArray) draft = amounts_draft();

	add_tres(draft, reply, (struct figures){.tres = tres, .run = run}, true);
	if (minutes < NO_VAL)
		add_figure(draft, g_intern_static_string(RESOURCE_WALL), minutes, true);
	for (uint32_t i = 0; per_node && i < reply->tres_count; i++) {
		if (!reply->tres[i] || per_node[i] >= NO_VAL64)
			continue;
		g_autofree char *name = g_strconcat(RESOURCE_PER_NODE, reply->tres[i], NULL);
		add_figure(draft, g_intern_string(name), per_node[i], true);
	}
	return amounts_share(draft);
}

static bool has_budget(const struct translation *reply, const uint64_t *minutes)
{
	for (uint32_t i = 0; minutes && reply->budgets_are_safe && i < reply->tres_count; i++)
		if (minutes[i] < NO_VAL64)
			return true;
	return false;
}

/* Of an association or a QOS. Slurm keeps the limits in minutes, and what is spent in seconds. */
struct budgets {
	const uint64_t *tres;
	const long double *tres_spent;
	uint32_t wall;
	double wall_spent;
};

static void set_budgets(struct usage_reading *reading, const struct translation *reply,
			struct budgets budgets)
{
	g_autoptr(GArray) values = amounts_draft();
	g_autoptr(GArray) spent = amounts_draft();

	for (uint32_t i = 0; budgets.tres && budgets.tres_spent && i < reply->tres_count; i++) {
		if (budgets.tres[i] >= NO_VAL64)
			continue;
		add_figure(values, reply->tres[i], budgets.tres[i], true);
		add_figure(spent, reply->tres[i], (uint64_t)MAX(budgets.tres_spent[i] / 60, 0),
			   false);
	}
	if (budgets.wall < NO_VAL) {
		add_figure(values, g_intern_static_string(RESOURCE_WALL), budgets.wall, true);
		add_figure(spent, g_intern_static_string(RESOURCE_WALL),
			   (uint64_t)MAX(budgets.wall_spent / 60, 0), false);
	}
	reading->budgets = amounts_share(values);
	reading->spent = amounts_share(spent);
}

static const char *allowed_qos(const struct translation *reply, const slurmdb_assoc_rec_t *record)
{
	g_autoptr(GPtrArray) ids = release_list_elements(record->qos_list);
	g_autoptr(GString) names = g_string_new(NULL);

	FOR_EACH_POINTER (const char, id, ids) {
		const char *name = g_hash_table_lookup(
			reply->qos_names, GSIZE_TO_POINTER(g_ascii_strtoull(id, NULL, 10)));
		if (name)
			g_string_append_printf(names, "%s%s", names->len ? "," : "", name);
	}
	return reply->qos_enforced && names->len ? g_intern_string(names->str) : NULL;
}

static const char *name_or_none(const char *name)
{
	return name && *name ? g_intern_string(name) : NULL;
}

static void add_association(const struct translation *reply, const slurmdb_assoc_rec_t *record)
{
	const slurmdb_assoc_usage_t *usage = record->usage;

	if (!usage || !record->acct)
		return;
	struct usage_reading reading = {
		.kind = USAGE_ASSOCIATION,
		.account = g_intern_string(record->acct),
		.user = name_or_none(record->user),
		.partition = name_or_none(record->partition),
		.id = record->id,
		.parent_id = record->parent_id,
		.has_budget = has_budget(reply, record->grp_tres_mins_ctld),
		.used = used(reply, usage->used_submit_jobs, usage->used_jobs, usage->accrue_cnt,
			     usage->grp_used_tres, usage->grp_used_tres_run_secs),
		.limits = limits(reply, record->grp_submit_jobs, record->grp_jobs,
				 record->grp_jobs_accrue, record->grp_tres_ctld,
				 record->grp_tres_run_mins_ctld),
	};

	set_budgets(&reading, reply,
		    (struct budgets){record->grp_tres_mins_ctld, usage->usage_tres_raw,
				     record->grp_wall, usage->grp_used_wall});
	/* An account has these only to hand them down. */
	if (reading.user) {
		reading.allowed_qos = allowed_qos(reply, record);
		reading.user_limits = limits(reply, record->max_submit_jobs, record->max_jobs,
					     record->max_jobs_accrue, NULL, NULL);
		reading.job_limits =
			job_limits(reply, record->max_wall_pj, record->max_tres_ctld,
				   record->max_tres_mins_ctld, record->max_tres_pn_ctld);
		g_hash_table_insert(reply->user_names, GUINT_TO_POINTER(record->uid),
				    (void *)reading.user);
	}
	g_array_append_val(reply->readings, reading);
}

static void add_rows(const struct translation *reply, const char *qos, enum usage_kind kind,
		     slurm_list *list)
{
	g_autoptr(GPtrArray) rows = release_list_elements(list);

	FOR_EACH_POINTER (const slurmdb_used_limits_t, row, rows) {
		if (kind == USAGE_QOS_ACCOUNT && !row->acct)
			continue;
		struct usage_reading reading = {
			.kind = kind,
			.qos = qos,
			.used = used(reply, row->submit_jobs, row->jobs, row->accrue_cnt, row->tres,
				     release_row_run_seconds(row)),
		};
		if (kind == USAGE_QOS_USER) {
			reading.id = row->uid;
			reading.user =
				g_hash_table_lookup(reply->user_names, GUINT_TO_POINTER(row->uid));
		} else {
			reading.account = g_intern_string(row->acct);
		}
		g_array_append_val(reply->readings, reading);
	}
}

static void add_qos(const struct translation *reply, const slurmdb_qos_rec_t *record)
{
	const slurmdb_qos_usage_t *usage = record->usage;

	if (!usage || !record->name)
		return;
	const double factor = record->usage_factor >= 0 ? record->usage_factor : 1;
	struct usage_reading reading = {
		.kind = USAGE_QOS,
		.qos = g_intern_string(record->name),
		.priority = record->priority,
		.has_budget = has_budget(reply, record->grp_tres_mins_ctld),
		.factor_permille = (uint32_t)MIN(factor * 1000 + 0.999, UINT32_MAX),
		.used = used(reply, usage->grp_used_submit_jobs, usage->grp_used_jobs,
			     usage->accrue_cnt, usage->grp_used_tres,
			     usage->grp_used_tres_run_secs),
		.limits = limits(reply, record->grp_submit_jobs, record->grp_jobs,
				 record->grp_jobs_accrue, record->grp_tres_ctld,
				 record->grp_tres_run_mins_ctld),
		.user_limits = limits(reply, record->max_submit_jobs_pu, record->max_jobs_pu,
				      record->max_jobs_accrue_pu, record->max_tres_pu_ctld,
				      record->max_tres_run_mins_pu_ctld),
		.account_limits = limits(reply, record->max_submit_jobs_pa, record->max_jobs_pa,
					 record->max_jobs_accrue_pa, record->max_tres_pa_ctld,
					 record->max_tres_run_mins_pa_ctld),
		.job_limits = job_limits(reply, record->max_wall_pj, record->max_tres_pj_ctld,
					 record->max_tres_mins_pj_ctld, record->max_tres_pn_ctld),
		.job_minimums = job_limits(reply, NO_VAL, record->min_tres_pj_ctld, NULL, NULL),
		.limit_factor_permille = release_limit_factor_permille(record),
		.outranks_partition_qos = record->flags & QOS_FLAG_OVER_PART_QOS,
		.lifts_partition_time = record->flags & QOS_FLAG_PART_TIME_LIMIT,
		.lifts_partition_nodes =
			record->flags & (QOS_FLAG_PART_MIN_NODE | QOS_FLAG_PART_MAX_NODE),
	};

	set_budgets(&reading, reply,
		    (struct budgets){record->grp_tres_mins_ctld, usage->usage_tres_raw,
				     record->grp_wall, usage->grp_used_wall});
	g_array_append_val(reply->readings, reading);
	add_rows(reply, reading.qos, USAGE_QOS_USER, usage->user_limit_list);
	add_rows(reply, reading.qos, USAGE_QOS_ACCOUNT, usage->acct_limit_list);
}

static void translate(const assoc_mgr_info_msg_t *message, const struct controller_facts *facts,
		      GArray *readings)
{
	g_autoptr(GPtrArray) associations = release_list_elements(message->assoc_list);
	g_autoptr(GPtrArray) all_qos = release_list_elements(message->qos_list);
	g_autofree const char **tres = g_new0(const char *, message->tres_cnt);
	g_autofree const char **run_minutes = g_new0(const char *, message->tres_cnt);
	g_autoptr(GHashTable) qos_names = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) user_names = g_hash_table_new(NULL, NULL);
	const struct translation reply = {readings,
					  message->tres_cnt,
					  tres,
					  run_minutes,
					  qos_names,
					  user_names,
					  facts->qos_enforced,
					  facts->budgets_are_safe};

	for (uint32_t i = 0; i < message->tres_cnt; i++) {
		if (!message->tres_names[i] || strcmp(message->tres_names[i], "energy") == 0)
			continue;
		g_autofree char *run =
			g_strconcat(RESOURCE_RUN_MINUTES, message->tres_names[i], NULL);
		tres[i] = g_intern_string(message->tres_names[i]);
		run_minutes[i] = g_intern_string(run);
	}
	FOR_EACH_POINTER (const slurmdb_qos_rec_t, qos, all_qos)
		g_hash_table_insert(qos_names, GUINT_TO_POINTER(qos->id), qos->name);
	FOR_EACH_POINTER (const slurmdb_assoc_rec_t, association, associations)
		add_association(&reply, association);
	FOR_EACH_POINTER (const slurmdb_qos_rec_t, slurmdb_qos_rec_t, all_qos)
		add_qos(&reply, slurmdb_qos_rec_t);
}

static bool read_associations(struct slurm_reader *reader, GArray *readings)
{
	const int64_t began = g_get_monotonic_time();
	assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_ASSOC |
							 ASSOC_MGR_INFO_FLAG_QOS};
	assoc_mgr_info_msg_t *reply = NULL;
	const int status = slurm_load_assoc_mgr_info(&request, &reply);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS || !reply)
		return false;
	translate(reply, &reader->facts, readings);
	slurm_free_assoc_mgr_info_msg(reply);
	return true;
}

/* The facts follow the partitions too, but miss a second change within one second. */
static bool read_partitions(struct slurm_reader *reader, GArray *readings)
{
	const int64_t began = g_get_monotonic_time();
	partition_info_msg_t *reply = NULL;
	const int status = slurm_load_partitions(0, &reply, SHOW_ALL | SHOW_LOCAL);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const struct usage_reading reading = {
			.kind = USAGE_PARTITION,
			.partition = name_or_none(reply->partition_array[i].name),
			.qos = name_or_none(reply->partition_array[i].qos_char)};
		if (reading.partition && reading.qos)
			g_array_append_val(readings, reading);
	}
	slurm_free_partition_info_msg(reply);
	return true;
}

static const struct amounts *license_count(uint32_t count, bool is_limit)
{
	g_autoptr(GArray) draft = amounts_draft();

	add_figure(draft, g_intern_static_string(RESOURCE_LICENSE), count, is_limit);
	return amounts_share(draft);
}

/* A hierarchical resource has a row for each layer, all under one name. With one layer that is
 * charged once for each job, it is counted like any licence. */
static bool is_layered(const license_info_msg_t *reply, uint32_t first_row)
{
	const slurm_license_info_t *license = &reply->lic_array[first_row];

	for (uint32_t i = first_row + 1; i < reply->num_lic; i++)
		if (g_strcmp0(reply->lic_array[i].name, license->name) == 0)
			return true;
	return release_license_is_counted_per_node(license);
}

static bool read_licenses(struct slurm_reader *reader, GArray *readings)
{
	const int64_t began = g_get_monotonic_time();
	license_info_msg_t *reply = NULL;
	const int status = slurm_load_licenses(0, &reply, SHOW_ALL);
	g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS || !reply)
		return false;
	for (uint32_t i = 0; i < reply->num_lic; i++) {
		const slurm_license_info_t *license = &reply->lic_array[i];
		if (!license->name || !g_hash_table_add(named, license->name))
			continue;
		const bool layered = is_layered(reply, i);
		const struct usage_reading reading = {
			.kind = USAGE_LICENSE,
			.license = g_intern_string(license->name),
			.layered = layered,
			.withheld = license->reserved + release_licenses_used_outside(license),
			.used = layered ? NULL : license_count(license->in_use, false),
			.limits = layered ? NULL : license_count(license->total, true),
		};
		g_array_append_val(readings, reading);
	}
	slurm_free_license_info_msg(reply);
	return true;
}

static void *identity_of(const struct usage_reading *reading)
{
	const uint64_t kind_and_id[] = {reading->kind, reading->id};
	const char *const names[] = {reading->license, reading->account, reading->user,
				     reading->partition, reading->qos};

	return GSIZE_TO_POINTER(
		fingerprint_texts(fingerprint_numbers(kind_and_id, G_N_ELEMENTS(kind_and_id)),
				  names, G_N_ELEMENTS(names)));
}

static void *fingerprint(const struct usage_reading *reading)
{
	const uint64_t numbers[] = {reading->parent_id,
				    reading->priority,
				    reading->factor_permille,
				    reading->withheld,
				    reading->layered,
				    reading->has_budget,
				    reading->limit_factor_permille,
				    reading->outranks_partition_qos,
				    reading->lifts_partition_time,
				    reading->lifts_partition_nodes};
	const struct amounts *const lists[] = {reading->used,        reading->limits,
					       reading->user_limits, reading->account_limits,
					       reading->job_limits,  reading->job_minimums,
					       reading->budgets,     reading->spent};
	uint64_t hash = fingerprint_texts(fingerprint_numbers(numbers, G_N_ELEMENTS(numbers)),
					  &reading->allowed_qos, 1);

	for (size_t k = 0; k < G_N_ELEMENTS(lists); k++) {
		hash = fingerprint_mix(hash, amounts_length(lists[k]));
		for (uint32_t i = 0; i < amounts_length(lists[k]); i++)
			hash = fingerprint_mix(
				fingerprint_mix(hash,
						GPOINTER_TO_SIZE(lists[k]->items[i].resource)),
				lists[k]->items[i].most);
	}
	return GSIZE_TO_POINTER(hash);
}

/* All go out when one has gone, since that is how the core learns of it. */
static bool pass_on_changes(struct slurm_reader *reader, const GArray *readings)
{
	g_autoptr(GHashTable) before = reader->usage_sent;
	guint kept = 0;

	reader->usage_sent = g_hash_table_new(NULL, NULL);
	FOR_EACH_STRUCT (const struct usage_reading, reading, readings) {
		void *identity = identity_of(reading);
		if (g_hash_table_insert(reader->usage_sent, identity, fingerprint(reading)))
			kept += before && g_hash_table_contains(before, identity);
	}
	const bool changes_only = before && kept == g_hash_table_size(before);
	FOR_EACH_STRUCT (const struct usage_reading, reading, readings)
		if (!changes_only ||
		    g_hash_table_lookup(before, identity_of(reading)) != fingerprint(reading))
			reader->sink.usage(reading);
	return changes_only;
}

static void clear_reading(void *reading)
{
	usage_reading_clear(reading);
}

bool slurm_read_usage(struct slurm_reader *reader, bool fresh, struct read_result *result)
{
	g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(struct usage_reading));
	const bool has_limits = reader->facts.limits_enforced && !reader->facts.usage_hidden;

	g_array_set_clear_func(readings, clear_reading);
	if (fresh)
		g_clear_pointer(&reader->usage_sent, g_hash_table_unref);
	if ((has_limits && !read_partitions(reader, readings)) ||
	    !read_licenses(reader, readings) ||
	    (has_limits && !(read_associations(reader, readings) && slurm_keeps_rights(reader))))
		return false;
	result->records = readings->len;
	result->changes_only = pass_on_changes(reader, readings);
	return true;
}
