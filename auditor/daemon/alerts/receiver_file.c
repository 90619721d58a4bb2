#include "auditor/daemon/alerts/receiver_file.h"

#include "auditor/common/trust.h"

/* It has its own copies, since a reload can replace the configuration under the thread. */
struct file_check {
	enum receiver_file kind;
	char *path;
	char *slurm_user;
	char *service_user;
	char *secret;
	GError *error;
	receiver_file_checked *checked;
	void *context;
};

static void run_check(void *data)
{
	struct file_check *check = data;
	const struct trusted_users users = {check->slurm_user, check->service_user};

	switch (check->kind) {
	case FILE_OF_PROGRAM:
		trust_path(users, check->path, &check->error);
		break;
	case FILE_OF_SECRET:
		check->secret = trust_read_secret(users, check->path, &check->error);
		break;
	case FILE_OF_URL:
		check->secret = trust_read_url(users, check->path, &check->error);
		break;
	}
}

static void finish_check(void *data, bool in_time)
{
	const struct file_check *check = data;

	if (in_time) {
		check->checked(check->context, check->secret,
			       check->error ? check->error->message : NULL);
		return;
	}
	g_autofree char *error = g_strconcat(
		check->path,
		": its file system or the user directory did not answer within AlertTimeout", NULL);
	check->checked(check->context, NULL, error);
}

static void free_check(void *data)
{
	struct file_check *check = data;

	g_clear_error(&check->error);
	g_free(check->path);
	g_free(check->slurm_user);
	g_free(check->service_user);
	g_free(check->secret);
	g_free(check);
}

void receiver_file_check(struct errands *errands, const struct config *config,
			 enum receiver_file kind, const char *path, receiver_file_checked *checked,
			 void *context)
{
	struct file_check *check = g_new(struct file_check, 1);

	*check = (struct file_check){.kind = kind,
				     .path = g_strdup(path),
				     .slurm_user = g_strdup(config->slurm_user),
				     .service_user = g_strdup(config->service_user),
				     .checked = checked,
				     .context = context};
	errands_start(errands, (struct errand_steps){run_check, finish_check, free_check}, check,
		      config->alert_timeout_ms);
}
