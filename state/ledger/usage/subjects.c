#include "state/ledger/usage/subjects.h"

#include <string.h>

enum {
	DEPTH_LIMIT = 64, /* a tree that is read in the middle of a change could have a cycle */
	/* Suspending a job or resizing it leaves a few run minutes behind on every release. */
	RUN_SLACK_SECONDS = 600,
	RUN_SLACK_OF_LIMIT = 100, /* a divisor: 1% of the limit */
};

struct partition_qos {
	const char *qos;
	uint64_t listed_read;
};

static void counter_clear(void *data)
{
	struct usage_jobs *jobs = ((struct usage_counter *)data)->jobs;

	if (!jobs)
		return;
	g_array_unref(jobs->charged);
	g_array_unref(jobs->waiting);
	g_free(jobs);
}

static void subject_free(void *data)
{
	struct usage_subject *subject = data;

	g_assert(!subject->audit);
	usage_reading_clear(&subject->reading);
	g_clear_pointer(&subject->counters, g_array_unref);
	g_clear_pointer(&subject->users, g_hash_table_unref);
	g_clear_pointer(&subject->accounts, g_hash_table_unref);
	g_clear_pointer(&subject->moved_partitions, g_hash_table_unref);
	g_free(subject);
}

static void array_free(void *array)
{
	g_ptr_array_unref(array);
}

void usage_subjects_init(struct usage_subjects *subjects)
{
	*subjects = (struct usage_subjects){
		.all = g_ptr_array_new_with_free_func(subject_free),
		.licenses = g_hash_table_new(g_str_hash, g_str_equal),
		.associations = g_hash_table_new(g_str_hash, g_str_equal),
		.qos = g_hash_table_new(g_str_hash, g_str_equal),
		.by_id = g_hash_table_new(NULL, NULL),
		.partitions = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
		.lists = g_hash_table_new_full(NULL, NULL, NULL, array_free),
		.partition_lists = g_hash_table_new_full(NULL, NULL, NULL, array_free),
	};
}

void usage_subjects_clear(struct usage_subjects *subjects)
{
	GHashTable *const tables[] = {
		subjects->licenses,       subjects->associations, subjects->qos,
		subjects->by_id,          subjects->partitions,   subjects->lists,
		subjects->partition_lists};

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	g_ptr_array_unref(subjects->all);
}

static GHashTable *table_of(const struct usage_subjects *subjects, const char *scope)
{
	if (g_strcmp0(scope, scope_name_of_licenses()) == 0)
		return subjects->licenses;
	if (g_strcmp0(scope, scope_name_of_associations()) == 0)
		return subjects->associations;
	return g_strcmp0(scope, scope_name_of_qos()) == 0 ? subjects->qos : NULL;
}

struct usage_subject *usage_subjects_find(const struct usage_subjects *subjects, const char *scope,
					  const char *name)
{
	GHashTable *table = table_of(subjects, scope);

	return table && name ? g_hash_table_lookup(table, name) : NULL;
}

struct usage_subject *usage_subjects_recall(struct usage_subjects *subjects, const char *scope,
					    const char *name, const struct usage_reading *names)
{
	struct usage_subject *subject = usage_subjects_find(subjects, scope, name);

	if (subject || !table_of(subjects, scope))
		return subject;
	subject = g_new0(struct usage_subject, 1);
	subject->scope = g_intern_string(scope);
	subject->name = g_intern_string(name);
	subject->reading = usage_reading_copy(names);
	subject->doubt = DOUBT_NOT_READ;
	g_hash_table_insert(table_of(subjects, scope), (void *)subject->name, subject);
	g_ptr_array_add(subjects->all, subject);
	subjects->unlinked = true;
	return subject;
}

/* `rows` is the QOS's table of users or of accounts, and `key` the uid or the interned account.
 * `names` tells whose row it is, for a new one. */
static struct usage_subject *find_or_add_row(struct usage_subjects *subjects,
					     struct usage_subject *qos, GHashTable **rows,
					     const void *key, const struct usage_reading *names)
{
	if (!*rows)
		*rows = g_hash_table_new(NULL, NULL);
	struct usage_subject *row = g_hash_table_lookup(*rows, key);

	if (row)
		return row;
	g_autofree char *uid = g_strdup_printf("%u", names->id);
	g_autofree char *name =
		names->account
			? g_strconcat(qos->name, "/account=", names->account, NULL)
			: g_strconcat(qos->name, "/user=", names->user ? names->user : uid, NULL);
	row = usage_subjects_recall(subjects, qos->scope, name, names);
	/* A name that has passed to another uid must not merge two rows. */
	if (!names->account && row->reading.id != names->id && row->listed_read) {
		g_autofree char *numbered = g_strconcat(qos->name, "/user=", uid, NULL);
		row = usage_subjects_recall(subjects, qos->scope, numbered, names);
	}
	row->reading.id = names->id;
	row->parent = qos;
	row->listed = qos->listed;
	g_hash_table_insert(*rows, (void *)key, row);
	return row;
}

struct usage_subject *usage_subjects_user_row(struct usage_subjects *subjects,
					      struct usage_subject *qos, uint32_t uid,
					      const char *user)
{
	return find_or_add_row(
		subjects, qos, &qos->users, GUINT_TO_POINTER(uid),
		&(struct usage_reading){
			.kind = USAGE_QOS_USER, .qos = qos->name, .id = uid, .user = user});
}

struct usage_subject *usage_subjects_account_row(struct usage_subjects *subjects,
						 struct usage_subject *qos, const char *account)
{
	return find_or_add_row(subjects, qos, &qos->accounts, account,
			       &(struct usage_reading){.kind = USAGE_QOS_ACCOUNT,
						       .qos = qos->name,
						       .account = account});
}

static struct usage_subject *find_or_add_subject(struct usage_subjects *subjects,
						 const struct usage_reading *reading)
{
	if (reading->kind == USAGE_LICENSE)
		return usage_subjects_recall(subjects, scope_name_of_licenses(), reading->license,
					     reading);
	if (reading->kind == USAGE_ASSOCIATION) {
		g_autofree char *name =
			g_strjoin("/", reading->account, reading->user, reading->partition, NULL);
		return usage_subjects_recall(subjects, scope_name_of_associations(), name, reading);
	}
	struct usage_subject *qos = usage_subjects_recall(
		subjects, scope_name_of_qos(), reading->qos,
		&(struct usage_reading){.kind = USAGE_QOS, .qos = reading->qos});
	if (reading->kind == USAGE_QOS_USER)
		return usage_subjects_user_row(subjects, qos, reading->id, reading->user);
	return reading->kind == USAGE_QOS
		       ? qos
		       : usage_subjects_account_row(subjects, qos, reading->account);
}

/* Notes in which read the subject came, went or changed, so that a diagnosis can link a drift to
 * that change. */
static void note_change(struct usage_subjects *subjects, struct usage_subject *subject,
			uint64_t read)
{
	subject->changed_read = read;
	if (subject->reading.kind == USAGE_ASSOCIATION)
		subjects->tree_changed_read = read;
	if (subject->reading.kind == USAGE_QOS)
		subjects->qos_changed_read = read;
}

/* Notes on the QOS that the partition took or left it in this read. Slurm leaves the partition's
 * jobs counted in the old QOS, so this can explain a drift. */
static void note_partition_move(struct usage_subjects *subjects, const char *partition,
				const char *qos_name, uint64_t read)
{
	struct usage_subject *qos = find_or_add_subject(
		subjects, &(struct usage_reading){.kind = USAGE_QOS, .qos = qos_name});

	if (!qos->moved_partitions)
		qos->moved_partitions = g_hash_table_new(g_str_hash, g_str_equal);
	g_hash_table_insert(qos->moved_partitions, (void *)partition, GSIZE_TO_POINTER(read));
}

void usage_subjects_take(struct usage_subjects *subjects, const struct usage_reading *reading,
			 uint64_t read)
{
	if (reading->kind == USAGE_PARTITION) {
		const struct partition_qos *known =
			g_hash_table_lookup(subjects->partitions, reading->partition);
		if (known && known->qos != reading->qos)
			note_partition_move(subjects, reading->partition, known->qos, read);
		if (!known || known->qos != reading->qos)
			note_partition_move(subjects, reading->partition, reading->qos, read);
		struct partition_qos *partition = g_new(struct partition_qos, 1);
		*partition = (struct partition_qos){reading->qos, read};
		g_hash_table_insert(subjects->partitions, (void *)reading->partition, partition);
		return;
	}
	struct usage_subject *subject = find_or_add_subject(subjects, reading);
	struct usage_reading copy = usage_reading_copy(reading);
	const bool moved = !subject->listed || subject->reading.id != reading->id ||
			   subject->reading.parent_id != reading->parent_id;

	subjects->unlinked |= moved;
	if (moved || subject->reading.factor_permille != reading->factor_permille)
		note_change(subjects, subject, read);
	/* Keep the user's name if this reading has only the uid. */
	if (!copy.user && copy.kind == USAGE_QOS_USER)
		copy.user = subject->reading.user;
	usage_reading_clear(&subject->reading);
	subject->reading = copy;
	subject->listed = true;
	subject->listed_read = read;
}

/* Forgets the partitions that this read did not list: one is listed only while it has a QOS. */
static void drop_unlisted_partitions(struct usage_subjects *subjects, uint64_t read)
{
	GHashTableIter each;
	void *name = NULL;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, subjects->partitions);
	     g_hash_table_iter_next(&each, &name, &value);) {
		const struct partition_qos *partition = value;
		if (partition->listed_read == read)
			continue;
		note_partition_move(subjects, name, partition->qos, read);
		g_hash_table_iter_remove(&each);
	}
}

void usage_subjects_finish_read(struct usage_subjects *subjects, bool changes_only, uint64_t read)
{
	g_hash_table_remove_all(subjects->lists);
	g_hash_table_remove_all(subjects->partition_lists);
	if (!changes_only)
		drop_unlisted_partitions(subjects, read);
	for (guint i = 0; !changes_only && i < subjects->all->len; i++) {
		struct usage_subject *subject = subjects->all->pdata[i];
		if (subject->listed_read == read)
			continue;
		if (subject->listed)
			note_change(subjects, subject, read);
		amounts_release(g_steal_pointer(&subject->reading.used));
		subject->listed = false;
		subjects->unlinked = true;
	}
	usage_subjects_link(subjects);
}

/* Children come before their parents, so that one pass can add the counters up the tree. */
static int compare_deepest_first(const void *a, const void *b)
{
	const struct usage_subject *left = *(const struct usage_subject *const *)a;
	const struct usage_subject *right = *(const struct usage_subject *const *)b;

	if (left->depth != right->depth)
		return left->depth > right->depth ? -1 : 1;
	return left->scope == right->scope ? strcmp(left->name, right->name)
					   : strcmp(left->scope, right->scope);
}

static void link_to_parent(const struct usage_subjects *subjects, struct usage_subject *subject)
{
	if (usage_subject_is_row(subject)) {
		subject->parent = g_hash_table_lookup(subjects->qos, subject->reading.qos);
		subject->listed = subject->parent && subject->parent->listed;
	} else if (subject->reading.kind == USAGE_ASSOCIATION) {
		subject->parent =
			subject->listed
				? usage_subjects_association(subjects, subject->reading.parent_id)
				: NULL;
	}
}

static uint32_t depth_of(const struct usage_subject *subject)
{
	uint32_t depth = 0;

	while ((subject = subject->parent) && depth < DEPTH_LIMIT)
		depth++;
	return depth;
}

void usage_subjects_link(struct usage_subjects *subjects)
{
	const GPtrArray *all = subjects->all;

	if (!subjects->unlinked)
		return;
	subjects->unlinked = false;
	g_hash_table_remove_all(subjects->by_id);
	FOR_EACH_POINTER (struct usage_subject, subject, all)
		if (subject->listed && subject->reading.kind == USAGE_ASSOCIATION)
			g_hash_table_insert(subjects->by_id, GUINT_TO_POINTER(subject->reading.id),
					    subject);
	FOR_EACH_POINTER (struct usage_subject, subject, all)
		link_to_parent(subjects, subject);
	/* Cut any cycle, so that every walk up the parents ends. */
	FOR_EACH_POINTER (struct usage_subject, subject, all)
		if (depth_of(subject) == DEPTH_LIMIT)
			subject->parent = NULL;
	FOR_EACH_POINTER (struct usage_subject, subject, all)
		subject->depth = depth_of(subject);
	g_ptr_array_sort(subjects->all, compare_deepest_first);
}

struct usage_subject *usage_subjects_association(const struct usage_subjects *subjects, uint32_t id)
{
	return id ? g_hash_table_lookup(subjects->by_id, GUINT_TO_POINTER(id)) : NULL;
}

/* Inserts a listed QOS once, highest priority first: Slurm counts a job that asks for several QOS
 * in the highest. */
static void insert_qos_by_priority(const struct usage_subjects *subjects, const char *name,
				   GPtrArray *list)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);
	struct usage_subject *qos = g_hash_table_lookup(subjects->qos, name);
	guint position = 0;

	/* Try lower case too: a request keeps the case in which it was typed. */
	if (!qos)
		qos = g_hash_table_lookup(subjects->qos, lower);
	if (!qos || !qos->listed || qos->reading.kind != USAGE_QOS ||
	    g_ptr_array_find(list, qos, NULL))
		return;
	while (position < list->len &&
	       ((const struct usage_subject *)list->pdata[position])->reading.priority >=
		       qos->reading.priority)
		position++;
	g_ptr_array_insert(list, (gint)position, qos);
}

/* The QOS that a comma-separated list names, or those of the partitions that it names. */
static const GPtrArray *cached_qos_list(const struct usage_subjects *subjects, const char *list,
					bool of_partitions)
{
	GHashTable *cache = of_partitions ? subjects->partition_lists : subjects->lists;
	GPtrArray *found = g_hash_table_lookup(cache, list);

	if (found)
		return found;
	g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
	found = g_ptr_array_new();
	for (size_t i = 0; names[i]; i++) {
		const struct partition_qos *partition =
			of_partitions ? g_hash_table_lookup(subjects->partitions, names[i]) : NULL;
		if (partition || !of_partitions)
			insert_qos_by_priority(subjects, partition ? partition->qos : names[i],
					       found);
	}
	g_hash_table_insert(cache, (void *)list, found);
	return found;
}

const GPtrArray *usage_subjects_qos_named(const struct usage_subjects *subjects, const char *list)
{
	return cached_qos_list(subjects, list, false);
}

const GPtrArray *usage_subjects_qos_of_partitions(const struct usage_subjects *subjects,
						  const char *list)
{
	return cached_qos_list(subjects, list, true);
}

const GPtrArray *usage_subjects_qos_of_all_partitions(const struct usage_subjects *subjects)
{
	/* The cache is keyed by address, and this one cannot be that of a list of names. */
	const void *key = subjects->partitions;
	GPtrArray *found = g_hash_table_lookup(subjects->partition_lists, key);

	if (found)
		return found;
	found = g_ptr_array_new();
	FOR_EACH_VALUE (const struct partition_qos, partition, subjects->partitions)
		insert_qos_by_priority(subjects, partition->qos, found);
	g_hash_table_insert(subjects->partition_lists, (void *)key, found);
	return found;
}

bool usage_subject_is_within(const struct usage_subject *subject,
			     const struct usage_subject *ancestor)
{
	while (subject && subject != ancestor)
		subject = subject->parent;
	return subject != NULL;
}

struct usage_counter *usage_counter_find(const struct usage_subject *subject, const char *resource)
{
	for (guint i = 0; i < usage_counter_count(subject); i++)
		if (usage_counter_at(subject, i)->resource == resource)
			return usage_counter_at(subject, i);
	return NULL;
}

struct usage_counter *usage_counter_add(struct usage_subject *subject, const char *resource)
{
	struct usage_counter *known = usage_counter_find(subject, resource);

	if (known)
		return known;
	const struct usage_counter counter = {.resource = resource,
					      .of_run_minutes = usage_run_minutes_of(resource)};
	if (!subject->counters) {
		subject->counters = g_array_new(FALSE, FALSE, sizeof(struct usage_counter));
		g_array_set_clear_func(subject->counters, counter_clear);
	}
	g_array_append_val(subject->counters, counter);
	return usage_counter_at(subject, subject->counters->len - 1);
}

int64_t usage_difference(const struct usage_subject *subject, const struct usage_counter *counter)
{
	if (counter->controller < counter->low && !counter->of_run_minutes)
		return -(int64_t)MIN(counter->low - counter->controller, INT64_MAX);
	if (counter->controller <= counter->high)
		return 0;
	const uint64_t excess = counter->controller - counter->high;
	if (counter->of_run_minutes && !counter->unjudged &&
	    excess <= MAX(RUN_SLACK_SECONDS,
			  usage_limit_of(subject, counter->resource).value / RUN_SLACK_OF_LIMIT))
		return 0;
	return (int64_t)MIN(excess, INT64_MAX);
}

const char *usage_run_minutes_of(const char *resource)
{
	return g_str_has_prefix(resource, RESOURCE_RUN_MINUTES)
		       ? resource + strlen(RESOURCE_RUN_MINUTES)
		       : NULL;
}

uint64_t usage_shown_low(const struct usage_counter *counter)
{
	return usage_shown(counter->resource, counter->low - MIN(counter->let_pass, counter->low));
}

uint64_t usage_shown_high(const struct usage_counter *counter)
{
	return counter->high == UINT64_MAX ? UINT64_MAX
					   : usage_shown(counter->resource, counter->high);
}

uint64_t usage_shown(const char *resource, uint64_t amount)
{
	return usage_run_minutes_of(resource) ? amount / 60 : amount;
}

/* The limit's name in sacctmgr. A line of `names` has one for each family, then the resource. */
const char *usage_limit_name(enum limit_family family, const char *resource)
{
	static const char *const names[][OF_QOS_ACCOUNT + 2] = {
		{"GrpSubmitJobs", "MaxSubmitJobs", "MaxSubmitJobsPerUser",
		 "MaxSubmitJobsPerAccount", RESOURCE_SUBMITTED},
		{"GrpJobs", "MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount", RESOURCE_JOBS},
		{"GrpJobsAccrue", "MaxJobsAccrue", "MaxJobsAccruePerUser",
		 "MaxJobsAccruePerAccount", RESOURCE_ACCRUING},
		{"Total", NULL, NULL, NULL, RESOURCE_LICENSE},
	};
	static const char *const of_run_minutes[] = {
		"GrpTRESRunMins", NULL, "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount"};
	static const char *const of_tres[] = {"GrpTRES", NULL, "MaxTRESPerUser",
					      "MaxTRESPerAccount"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		if (strcmp(names[i][OF_QOS_ACCOUNT + 1], resource) == 0)
			return names[i][family];
	return usage_run_minutes_of(resource) ? of_run_minutes[family] : of_tres[family];
}

static void keep_lower_limit(struct usage_limit *limit, const struct amounts *limits,
			     enum limit_family family, const char *resource)
{
	const struct amount *amount = amounts_find(limits, resource);

	if (amount && (!limit->name || amount->most < limit->value))
		*limit = (struct usage_limit){usage_limit_name(family, resource), amount->most};
}

struct usage_limit usage_limit_of(const struct usage_subject *subject, const char *resource)
{
	const struct usage_reading *own = &subject->reading;
	struct usage_limit limit = {0};

	keep_lower_limit(&limit, own->limits, OF_GROUP, resource);
	if (own->kind == USAGE_ASSOCIATION)
		keep_lower_limit(&limit, own->user_limits, OF_ASSOCIATIONS_USER, resource);
	if (own->kind == USAGE_QOS_USER && subject->parent)
		keep_lower_limit(&limit, subject->parent->reading.user_limits, OF_QOS_USER,
				 resource);
	if (own->kind == USAGE_QOS_ACCOUNT && subject->parent)
		keep_lower_limit(&limit, subject->parent->reading.account_limits, OF_QOS_ACCOUNT,
				 resource);
	return limit;
}

struct usage_limit usage_limit_depending_on(const struct usage_subject *subject,
					    const char *resource)
{
	const struct usage_limit limit = usage_limit_of(subject, resource);

	return !limit.name && subject->reading.has_budget && usage_run_minutes_of(resource)
		       ? (struct usage_limit){USAGE_BUDGET_LIMIT, 0}
		       : limit;
}
