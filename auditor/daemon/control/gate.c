#include "auditor/daemon/control/gate.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/common/users.h"
#include "auditor/daemon/threads/errands.h"

enum {
	THREADS = 4,
	CHECK_EVERY_MS = 3000,
	TROUBLE_AFTER_MS = 6000, /* a restart of munged is no cause for alarm */
	DIRECTORY_PATIENCE_MS = 20000,
	KNOWN_USER_PATIENCE_MS = 2000, /* for one who gets in without the directory too */
	GROUP_LIMIT = 4096,
	DIRECTORY_ENTRY_SIZE = 1 << 20,
};

struct gate {
	const struct config *config;
	gate_trouble *trouble;
	void *context;
	struct errands *munge;
	struct errands *munge_for_crowd; /* checks the credentials of all but staff */
	struct errands *directory_for_staff;
	struct errands *directory;
	struct errands *local; /* for root, who needs no directory */
	bool has_munge;
	bool checking;
	bool closing;
	int64_t answered_ms;
	char *problem;
	struct timer timer;
};

struct munge_outcome {
	enum seal_status status;
	const char *credential;
	struct identity signer;
	const char *reason;
};

typedef void munge_finished(void *context, const struct munge_outcome *outcome);

struct munge_errand {
	struct gate *gate;
	struct munge_call *call;
	bool in_crowd;
	munge_finished *finished;
	void *context;
};

struct access_check {
	struct gate *gate;
	bool has_credential;
	bool has_peer;
	bool users_may_explain;
	struct identity who;
	char *slurm_user;
	char *group;
	char *name; /* these two are the lookup's to write */
	enum access access;
	gate_decided *decided;
	void *context;
};

struct signing {
	gate_signed *sealed;
	void *context;
};

static void run_call(void *errand)
{
	munge_call_run(((struct munge_errand *)errand)->call);
}

static void conclude_call(const struct munge_errand *errand, const struct munge_outcome *outcome)
{
	struct gate *gate = errand->gate;

	gate->has_munge = outcome->status != SEAL_NO_MUNGE;
	if (gate->has_munge) {
		gate->answered_ms = clock_now().steady_ms;
	} else {
		g_free(gate->problem);
		gate->problem = g_strconcat("munged does not work: ", outcome->reason, NULL);
	}
	errand->finished(errand->context, outcome);
}

static void finish_call(void *data, bool in_time)
{
	const struct munge_errand *errand = data;
	const struct munge_call *call = errand->call;
	const struct munge_outcome silence = {.status = SEAL_NO_MUNGE,
					      .reason = "it does not answer"};

	if (in_time)
		conclude_call(errand,
			      &(struct munge_outcome){call->status, call->credential, call->signer,
						      call->error ? call->error->message : NULL});
	else if (errand->in_crowd) /* the queue may have been long, which says nothing of munged */
		errand->finished(errand->context, &silence);
	else
		conclude_call(errand, &silence);
}

static void free_call(void *errand)
{
	munge_call_free(((struct munge_errand *)errand)->call);
	g_free(errand);
}

static void call_munge(struct gate *gate, struct errands *lane, const char *claim,
		       const char *credential, munge_finished *finished, void *context)
{
	struct munge_errand *errand = g_new(struct munge_errand, 1);

	*errand = (struct munge_errand){
		gate, munge_call_create(gate->config->munge_socket, claim, credential),
		lane == gate->munge_for_crowd, finished, context};
	errands_start(lane, (struct errand_steps){run_call, finish_call, free_call}, errand,
		      MUNGE_PATIENCE_MS);
}

static bool is_member(const struct access_check *check, const struct passwd *user)
{
	g_autofree char *storage = g_malloc(DIRECTORY_ENTRY_SIZE);
	struct group entry;
	struct group *group = NULL;
	gid_t groups[GROUP_LIMIT];
	int count = GROUP_LIMIT;

	if (getgrnam_r(check->group, &entry, storage, DIRECTORY_ENTRY_SIZE, &group) != 0 || !group)
		return false;
	if (check->who.gid == group->gr_gid)
		return true;
	if (!user || getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
		return false;
	while (count--)
		if (groups[count] == group->gr_gid)
			return true;
	return false;
}

static void look_up(void *data)
{
	struct access_check *check = data;
	const uid_t uid = check->who.uid;
	struct passwd entry;
	struct passwd *user = NULL;
	char storage[4096];

	if (uid == 0) {
		check->name = g_strdup("root");
		check->access = ACCESS_ADMIN;
		return;
	}
	getpwuid_r(uid, &entry, storage, sizeof storage, &user);
	check->name = user ? g_strdup(user->pw_name) : NULL;
	if (user_has_id(check->slurm_user, uid))
		check->access = ACCESS_ADMIN;
	else if (uid == geteuid() || (check->group && is_member(check, user)))
		check->access = ACCESS_READ;
	else if (check->users_may_explain)
		check->access = ACCESS_OWN_JOBS;
}

static void check_free(void *data)
{
	struct access_check *check = data;

	g_free(check->slurm_user);
	g_free(check->group);
	g_free(check->name);
	g_free(check);
}

/* Takes over the refusal. */
static void refuse(const struct access_check *check, json_t *refusal)
{
	check->decided(check->context, &(struct admission){.refusal = refusal});
	json_decref(refusal);
}

static enum access access_without_directory(const struct access_check *check)
{
	const uid_t uid = check->who.uid;

	if (uid == 0 || user_is_known_to_have_id(check->slurm_user, uid))
		return ACCESS_ADMIN;
	return uid == geteuid() ? ACCESS_READ : ACCESS_NONE;
}

static void finish_look_up(void *data, bool in_time)
{
	const struct access_check *check = data;
	const enum access access = in_time ? check->access : access_without_directory(check);
	g_autofree char *name = in_time && check->name ? g_strdup(check->name)
						       : g_strdup_printf("uid %u", check->who.uid);

	if (access != ACCESS_NONE)
		check->decided(check->context,
			       &(struct admission){access, name, NULL, check->who.uid});
	else if (in_time)
		refuse(check,
		       control_error("denied",
				     "access denied: %s is not root, SlurmUser or in AllowGroup",
				     name));
	else
		refuse(check, control_error("unavailable",
					    "the user directory does not answer for %s", name));
}

bool gate_knows_as_staff(const struct gate *gate, uid_t uid)
{
	return uid == 0 || uid == geteuid() ||
	       user_is_known_to_have_id(gate->config->slurm_user, uid);
}

static void authorise(struct access_check *check)
{
	const struct gate *gate = check->gate;
	const struct errand_steps steps = {look_up, finish_look_up, check_free};

	if (check->who.uid == 0)
		errands_start(gate->local, steps, check, KNOWN_USER_PATIENCE_MS);
	else if (gate_knows_as_staff(gate, check->who.uid))
		errands_start(gate->directory_for_staff, steps, check, KNOWN_USER_PATIENCE_MS);
	else
		errands_start(gate->directory, steps, check, DIRECTORY_PATIENCE_MS);
}

static void on_verified(void *context, const struct munge_outcome *outcome)
{
	static const char *const codes[] = {[SEAL_NO_MUNGE] = "unavailable",
					    [SEAL_FORGED] = "forged",
					    [SEAL_EXPIRED] = "expired",
					    [SEAL_REPLAYED] = "replayed"};
	struct access_check *check = context;

	if (outcome->status == SEAL_GOOD && check->has_credential) {
		check->who = outcome->signer;
		authorise(check);
	} else if (outcome->status == SEAL_NO_MUNGE && check->has_peer) {
		authorise(check);
	} else {
		refuse(check,
		       outcome->status == SEAL_GOOD
			       ? control_error("unauthenticated",
					       "the request has no MUNGE credential")
			       : control_error(codes[outcome->status],
					       "MUNGE could not authenticate the request: %s",
					       outcome->reason));
		check_free(check);
	}
}

void gate_admit(struct gate *gate, const struct credentials *credentials, gate_decided *decided,
		void *context)
{
	struct access_check *check = g_new0(struct access_check, 1);

	check->gate = gate;
	check->has_credential = credentials->credential != NULL;
	check->has_peer = credentials->peer != NULL;
	check->slurm_user = g_strdup(gate->config->slurm_user);
	check->group = g_strdup(gate->config->allow_group);
	check->users_may_explain = config_lets_users_explain(gate->config);
	check->decided = decided;
	check->context = context;
	if (credentials->peer)
		check->who = *credentials->peer;
	/* Without a credential the call only finds out whether munged is really gone. */
	if (gate->has_munge || credentials->credential || !credentials->peer)
		call_munge(gate,
			   credentials->peer && gate_knows_as_staff(gate, credentials->peer->uid)
				   ? gate->munge
				   : gate->munge_for_crowd,
			   credentials->claim, credentials->credential, on_verified, check);
	else
		authorise(check);
}

static void on_signed(void *context, const struct munge_outcome *outcome)
{
	g_autofree struct signing *signing = context;

	signing->sealed(signing->context,
			outcome->status == SEAL_GOOD ? outcome->credential : NULL);
}

void gate_sign(struct gate *gate, const char *claim, gate_signed *sealed, void *context)
{
	struct signing *signing = g_new(struct signing, 1);

	*signing = (struct signing){sealed, context};
	call_munge(gate, gate->munge, claim, NULL, on_signed, signing);
}

static void on_checked(void *context, const struct munge_outcome *outcome G_GNUC_UNUSED)
{
	struct gate *gate = context;

	gate->checking = false;
	if (gate->closing)
		return;
	if (gate->has_munge || !gate->config->slurm_uses_munge)
		gate->trouble(gate->context, NULL);
	else if (clock_now().steady_ms - gate->answered_ms >= TROUBLE_AFTER_MS)
		gate->trouble(gate->context, gate->problem);
}

static void on_timer(void *context)
{
	struct gate *gate = context;

	if (gate->checking)
		return;
	gate->checking = true;
	call_munge(gate, gate->munge, "sledger check", NULL, on_checked, gate);
}

struct gate *gate_create(const struct config *config, gate_trouble *trouble, void *context)
{
	struct gate *gate = g_new0(struct gate, 1);

	gate->config = config;
	gate->trouble = trouble;
	gate->context = context;
	gate->munge = errands_create(THREADS);
	gate->directory = errands_create(THREADS);
	gate->munge_for_crowd = errands_create(THREADS);
	gate->directory_for_staff = errands_create(1);
	gate->local = errands_create(1);
	gate->has_munge = true;
	gate->answered_ms = clock_now().steady_ms;
	timer_init(&gate->timer, on_timer, gate);
	timer_repeat(&gate->timer, 0, CHECK_EVERY_MS);
	return gate;
}

void gate_destroy(struct gate *gate)
{
	if (!gate)
		return;
	gate->closing = true;
	timer_stop(&gate->timer);
	errands_destroy(gate->munge_for_crowd);
	errands_destroy(gate->munge);
	errands_destroy(gate->directory_for_staff);
	errands_destroy(gate->directory);
	errands_destroy(gate->local);
	g_free(gate->problem);
	g_free(gate);
}

bool gate_has_munge(const struct gate *gate)
{
	return gate->has_munge;
}
