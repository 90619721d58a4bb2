#include "protocol/json/owner_json.h"

static void set_owner(json_t *object, const struct job_owner *owner)
{
	json_set_text(object, "slurm_id", owner->slurm_id);
	json_set_text(object, "user", owner->user);
	json_set_text(object, "account", owner->account);
	json_set_text(object, "partition", owner->partition);
}

void json_set_owner(json_t *object, const struct job_record *job)
{
	if (!job || !job->profile.state)
		return;
	const struct job_owner owner = job_owner_of(job);
	set_owner(object, &owner);
	g_free(owner.slurm_id);
}

static json_t *users_to_json(const struct finding *finding, const GArray *jobs)
{
	g_autoptr(GPtrArray) users = finding_users_of(finding, jobs);
	json_t *names = json_array();

	FOR_EACH_POINTER (const char, user, users)
		json_array_append_new(names, json_text(user));
	return names;
}

json_t *finding_users_to_json(const struct finding *finding)
{
	g_autoptr(GArray) named = finding_named_jobs(finding);

	return users_to_json(finding, named);
}

static void set_hurt(json_t *object, const char *key, const char *users_key,
		     const struct finding *finding, const GArray *jobs)
{
	json_t *ids = json_array();

	FOR_EACH_JOB_ID (job, jobs)
		json_array_append_new(ids, json_integer(job));
	json_object_set_new(object, key, ids);
	json_object_set_new(object, users_key, users_to_json(finding, jobs));
}

void finding_people_to_json(const struct finding *finding, json_t *object)
{
	g_autoptr(GArray) none = job_ids_create();
	json_t *details = json_array();

	FOR_EACH_STRUCT (const struct job_owner, owner, finding->owners) {
		json_t *entry = json_pack("{sI}", "job", (json_int_t)owner->job);
		set_owner(entry, owner);
		json_array_append_new(details, entry);
	}
	json_object_set_new(object, "job_details", details);
	set_hurt(object, "at_risk", "at_risk_users", finding,
		 finding_puts_jobs_at_risk(finding) ? finding->jobs : none);
	if (!finding->usage)
		set_hurt(object, "waiting", "waiting_users", finding, finding->waiting);
}

void finding_people_from_json(const json_t *object, struct finding *finding)
{
	const json_t *details = json_object_get(object, "job_details");
	const json_t *waiting = finding->usage ? NULL : json_object_get(object, "waiting");

	FOR_EACH_JSON (entry, details) {
		if (json_get_text(entry, "slurm_id") && json_get_text(entry, "user"))
			finding_set_owner(
				finding,
				(struct job_owner){
					json_get_u32(entry, "job"),
					g_strdup(json_get_text(entry, "slurm_id")),
					g_intern_string(json_get_text(entry, "user")),
					g_intern_string(json_get_text(entry, "account")),
					g_intern_string(json_get_text(entry, "partition"))});
	}
	FOR_EACH_JSON (item, waiting)
		job_ids_add(finding->waiting, (uint32_t)json_integer_value(item));
}
