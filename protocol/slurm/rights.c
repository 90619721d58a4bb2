#include "protocol/slurm/rights.h"

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "protocol/text/cursor.h"
#include "state/base/version.h"

enum {
	FIRST_RELEASE_WITH_RATE_LIMIT = 2302,
	DEFAULT_BUCKET = 30,
	DEFAULT_REFILL = 2,
	DEFAULT_PERIOD_SECONDS = 1,
	PRIVATE_DATA_THAT_WE_READ = PRIVATE_DATA_JOBS | PRIVATE_DATA_USAGE | PRIVATE_DATA_USERS |
				    PRIVATE_DATA_PARTITIONS,
};

static uint32_t parameter(const char *parameters, const char *key, uint32_t preset)
{
	const char *text = strcasestr(parameters, key);
	uint32_t number = 0;

	if (text)
		text += strlen(key);
	return text && take_number(&text, &number) && number ? number : preset;
}

static struct rate_limit rate_limit_of(const slurm_conf_t *config)
{
	const char *parameters = config->slurmctld_params;

	if (!parameters || !strcasestr(parameters, "rl_enable") ||
	    version_number(config->version) / 100 < FIRST_RELEASE_WITH_RATE_LIMIT)
		return (struct rate_limit){0};
	return (struct rate_limit){
		parameter(parameters, "rl_bucket_size=", DEFAULT_BUCKET),
		parameter(parameters, "rl_refill_rate=", DEFAULT_REFILL),
		parameter(parameters, "rl_refill_period=", DEFAULT_PERIOD_SECONDS)};
}

struct rights rights_of(const slurm_conf_t *config)
{
	if (geteuid() == 0 || geteuid() == config->slurm_user_id)
		return (struct rights){0};
	return (struct rights){config->private_data & PRIVATE_DATA_THAT_WE_READ,
			       release_has_slurmdbd(config), rate_limit_of(config)};
}

/* Kept, since the user directory can hang. NULL for a user without a name. */
static const char *own_name(void)
{
	static const char *name;
	const struct passwd *account = name ? NULL : getpwuid(geteuid());

	if (account)
		name = g_intern_string(account->pw_name);
	return name;
}

static bool has_us_as_operator(slurm_list *users)
{
	slurm_cursor *each = slurm_list_iterator_create(users);
	bool found = false;

	for (const slurmdb_user_rec_t *user = NULL; (user = slurm_list_next(each));)
		found |= user->uid == geteuid() && user->admin_level >= SLURMDB_ADMIN_OPERATOR;
	slurm_list_iterator_destroy(each);
	return found;
}

/* The controller is asked and not slurmdbd, since it goes by its own copy of the users. */
static bool ask_if_operator(const char *name, bool *is_operator)
{
	assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_USERS,
						.user_list = slurm_list_create(g_free)};
	assoc_mgr_info_msg_t *reply = NULL;

	slurm_list_append(request.user_list, g_strdup(name));
	const int status = slurm_load_assoc_mgr_info(&request, &reply);
	const int problem = errno;
	*is_operator = status == SLURM_SUCCESS && reply && reply->user_list &&
		       has_us_as_operator(reply->user_list);
	slurm_free_assoc_mgr_info_msg(reply);
	slurm_list_destroy(request.user_list);
	errno = problem;
	/* To a user whom accounting does not know, older releases send an empty reply. */
	return status == SLURM_SUCCESS || problem == ESLURM_USER_ID_MISSING ||
	       problem == SLURM_ERROR;
}

bool rights_rest_on_admin_level(const struct rights *rights)
{
	return rights->private_data && rights->has_operators && own_name();
}

bool rights_hidden(const struct rights *rights, uint16_t *hidden)
{
	bool is_operator = false;

	if (rights_rest_on_admin_level(rights) && !ask_if_operator(own_name(), &is_operator))
		return false;
	*hidden = is_operator ? 0 : rights->private_data;
	return true;
}
