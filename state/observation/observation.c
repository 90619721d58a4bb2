#include "state/observation/observation.h"

#include "state/base/shared_text.h"

const char *const job_phase_names[] = {"pending", "running", "suspended", "completing", "ended"};
const char *const read_kind_names[] = {"controller", "nodes", "all_jobs", "jobs", "cores", "usage"};

struct share share_copy(const struct share *share)
{
	struct share copy = *share;

	copy.gres = gres_list_copy(&share->gres);
	return copy;
}

void share_clear(struct share *share)
{
	gres_list_clear(&share->gres);
}

bool share_covers(const struct share *a, const struct share *b)
{
	return (!b->memory_known || (a->memory_known && a->memory_mb == b->memory_mb)) &&
	       (!b->gres_known || (a->gres_known && gres_list_agrees(&a->gres, &b->gres))) &&
	       (!b->cpus || a->cpus == b->cpus) &&
	       (!b->cores_known || (a->cores_known && index_set_equal(&a->cores, &b->cores)));
}

uint64_t share_amount(const struct share *share, const char *resource)
{
	const char *gres_name = resource_gres_name(resource);

	if (gres_name)
		return gres_list_total(&share->gres, gres_name).count;
	return resource == resource_memory() ? share->memory_mb : share->cpus;
}

void job_record_note_inconsistency(struct job_record *record, const char *node, const char *format,
				   ...)
{
	va_list arguments;

	if (record->inconsistency)
		return;
	va_start(arguments, format);
	record->inconsistency = g_strdup_vprintf(format, arguments);
	record->inconsistent_node = node;
	va_end(arguments);
}

char *job_record_slurm_id(const struct job_record *record)
{
	const struct job_profile *profile = &record->profile;

	if (profile->array_tasks)
		return g_strdup_printf("%u_[%s]", profile->array_job, profile->array_tasks);
	if (profile->array_job)
		return g_strdup_printf("%u_%u", profile->array_job, profile->array_task);
	if (profile->het_job)
		return g_strdup_printf("%u+%u", profile->het_job, profile->het_offset);
	return g_strdup_printf("%u", record->id);
}

struct job_profile job_profile_copy(const struct job_profile *profile)
{
	struct job_profile copy = *profile;

	amounts_keep(profile->requested);
	amounts_keep(profile->allocated);
	amounts_keep(profile->license_amounts);
	copy.reason_text = shared_text(profile->reason_text);
	copy.array_tasks = shared_text(profile->array_tasks);
	copy.requested_tres = shared_text(profile->requested_tres);
	copy.allocated_tres = shared_text(profile->allocated_tres);
	copy.requested_nodes = shared_text(profile->requested_nodes);
	copy.licenses = shared_text(profile->licenses);
	copy.needs = shared_text(profile->needs);
	copy.licenses_held = shared_text(profile->licenses_held);
	return copy;
}

void job_profile_clear(struct job_profile *profile)
{
	shared_text_release(profile->reason_text);
	shared_text_release(profile->array_tasks);
	shared_text_release(profile->requested_tres);
	shared_text_release(profile->allocated_tres);
	shared_text_release(profile->requested_nodes);
	shared_text_release(profile->licenses);
	shared_text_release(profile->needs);
	shared_text_release(profile->licenses_held);
	amounts_release(profile->requested);
	amounts_release(profile->allocated);
	amounts_release(profile->license_amounts);
	*profile = (struct job_profile){0};
}

void job_record_clear(struct job_record *record)
{
	job_profile_clear(&record->profile);
	for (uint32_t i = 0; i < record->share_count; i++)
		share_clear(&record->shares[i]);
	g_free(record->shares);
	g_free(record->inconsistency);
	*record = (struct job_record){0};
}

struct node_reading node_reading_copy(const struct node_reading *reading)
{
	struct node_reading copy = *reading;

	copy.reason = g_strdup(reading->reason);
	copy.gres = gres_list_copy(&reading->gres);
	copy.gres_used = gres_list_copy(&reading->gres_used);
	copy.gres_configured = gres_list_copy(&reading->gres_configured);
	return copy;
}

void node_reading_clear(struct node_reading *reading)
{
	g_free(reading->reason);
	gres_list_clear(&reading->gres);
	gres_list_clear(&reading->gres_used);
	gres_list_clear(&reading->gres_configured);
	*reading = (struct node_reading){0};
}

struct controller_facts controller_facts_copy(const struct controller_facts *facts)
{
	struct controller_facts copy = *facts;

	copy.cluster = g_strdup(facts->cluster);
	copy.version = g_strdup(facts->version);
	copy.state_dir = g_strdup(facts->state_dir);
	copy.floating_address = g_strdup(facts->floating_address);
	copy.log_file = g_strdup(facts->log_file);
	copy.settings = g_strdup(facts->settings);
	return copy;
}

void controller_facts_clear(struct controller_facts *facts)
{
	g_free(facts->cluster);
	g_free(facts->version);
	g_free(facts->log_file);
	g_free(facts->state_dir);
	g_free(facts->floating_address);
	g_free(facts->settings);
	*facts = (struct controller_facts){0};
}
