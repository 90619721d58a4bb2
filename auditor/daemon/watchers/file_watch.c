#include "auditor/daemon/watchers/file_watch.h"

#include "auditor/daemon/threads/errands.h"
#include "auditor/daemon/threads/report.h"
#include "protocol/json/finding_json.h"
#include "protocol/rehearsal/loaded_files.h"
#include "protocol/rehearsal/slurm_files.h"

enum {
	KEEP_PATIENCE_MS = 60000,
	COMPARE_PATIENCE_MS = 1000,
};

struct file_watch {
	const struct config *config;
	const struct controller_facts *facts;
	struct errands *errands;
	int64_t boot_time; /* these two as they were when the files were last kept */
	int64_t config_time;
	json_t *verdict;
};

/* All that the thread needs is its own, since the configuration can be reloaded meanwhile. */
struct look {
	const struct file_watch *watch;
	char *state_dir;
	char *slurm_conf;
	struct controller_facts facts;
	file_watch_callback *done;
	void *context;
	GError *error;
	GPtrArray *differing; /* NULL if there is nothing to compare */
	char *fingerprint;
	char *kept_in;
};

struct file_watch *file_watch_create(const struct config *config,
				     const struct controller_facts *facts)
{
	struct file_watch *watch = g_new0(struct file_watch, 1);

	*watch =
		(struct file_watch){.config = config, .facts = facts, .errands = errands_create(1)};
	return watch;
}

void file_watch_stop(struct file_watch *watch)
{
	g_clear_pointer(&watch->errands, errands_destroy);
}

void file_watch_destroy(struct file_watch *watch)
{
	json_decref(watch->verdict);
	g_free(watch);
}

static struct look *look_create(const struct file_watch *watch)
{
	struct look *look = g_new(struct look, 1);

	*look = (struct look){
		.watch = watch,
		.state_dir = g_strdup(watch->config->state_dir),
		.slurm_conf = g_strdup(watch->config->slurm_conf),
		.facts = {.version = g_strdup(watch->facts->version),
			  .boot_time = watch->facts->boot_time,
			  .config_time = watch->facts->config_time,
			  .partition_time = watch->facts->partition_time},
	};
	return look;
}

static void look_free(void *data)
{
	struct look *look = data;

	controller_facts_clear(&look->facts);
	g_clear_error(&look->error);
	g_clear_pointer(&look->differing, g_ptr_array_unref);
	g_free(look->state_dir);
	g_free(look->slurm_conf);
	g_free(look->fingerprint);
	g_free(look->kept_in);
	g_free(look);
}

static struct loaded_place place_of(const struct look *look)
{
	return (struct loaded_place){look->state_dir, look->slurm_conf, &look->facts};
}

static void keep(void *data)
{
	struct look *look = data;

	loaded_files_keep(place_of(look), &look->error);
}

static void on_kept(void *data, bool in_time)
{
	const struct look *look = data;

	if (in_time && look->error)
		report(LOG_WARNING,
		       "a copy of Slurm's configuration files cannot be saved, so preflight cannot "
		       "try a reconfigure after an edit: %s",
		       look->error->message);
}

void file_watch_follow(struct file_watch *watch)
{
	const struct controller_facts *facts = watch->facts;

	if (!watch->config->slurm_conf ||
	    (facts->boot_time == watch->boot_time && facts->config_time == watch->config_time))
		return;
	watch->boot_time = facts->boot_time;
	watch->config_time = facts->config_time;
	errands_start(watch->errands, (struct errand_steps){keep, on_kept, look_free},
		      look_create(watch), KEEP_PATIENCE_MS);
}

void file_watch_set_verdict(struct file_watch *watch, json_t *verdict)
{
	json_decref(watch->verdict);
	watch->verdict = json_incref(verdict);
}

json_t *file_watch_verdict(const struct file_watch *watch)
{
	return watch->verdict;
}

static void compare(void *data)
{
	struct look *look = data;

	if (!look->slurm_conf || !look->facts.version)
		return;
	g_autoptr(conf_set) installed = conf_set_load(look->slurm_conf, NULL);
	g_autoptr(conf_set) loaded = loaded_files_open(place_of(look));
	g_autoptr(GArray) files = slurm_files_list(installed);
	g_autoptr(GArray) loaded_files = loaded ? slurm_files_list(loaded) : NULL;

	look->differing = files_that_differ(files, loaded_files, files_loaded_at(&look->facts));
	look->fingerprint = slurm_files_fingerprint(files);
	if (loaded)
		look->kept_in = g_build_filename(loaded->root, loaded->folder, NULL);
}

static void on_compared(void *data, bool in_time)
{
	const struct look *look = data;
	const json_t *verdict = look->watch->verdict;
	json_t *files = json_pack("{sb}", "compared", in_time && look->differing);

	if (in_time && look->differing) {
		const bool is_judged =
			g_strcmp0(json_get_text(verdict, "fingerprint"), look->fingerprint) == 0;
		json_object_set_new(files, "edited", names_to_json(look->differing));
		json_set_text(files, "loaded_files", look->kept_in);
		json_set_text(files, "verdict",
			      is_judged ? json_get_text(verdict, "verdict") : NULL);
		json_set_flag(files, "critical",
			      is_judged && look->differing->len &&
				      json_get_flag(verdict, "critical"));
		json_set_nonzero(files, "verdict_time",
				 is_judged ? json_get_number(verdict, "time") : 0);
	}
	look->done(look->context, files);
}

void file_watch_compare(struct file_watch *watch, file_watch_callback *done, void *context)
{
	struct look *look = look_create(watch);

	look->done = done;
	look->context = context;
	errands_start(watch->errands, (struct errand_steps){compare, on_compared, look_free}, look,
		      COMPARE_PATIENCE_MS);
}
