/* All that slurmctld reads as its configuration: slurm.conf, the files beside it that it knows by
 * name, and what those include. No key is among them, nor slurmdbd.conf. */
#pragma once

#include "protocol/conf/conf_text.h"

struct conf_file {
	char *path;      /* where Slurm looks for it */
	char *source;    /* where it is read from, which differs for a candidate or a copy */
	GString *text;   /* NULL if it cannot be read */
	const char *top; /* the path of slurm.conf or the like, which includes it or is it */
	int failure;     /* the errno then */
	GPtrArray *pairs;
};

/* A pair of slurm.conf or of what that includes. */
struct conf_setting {
	struct conf_file *file;
	const struct conf_pair *pair;
};

struct conf_set {
	char *folder;
	char *installed_folder; /* NULL unless the set is a candidate in another folder */
	char *root;       /* NULL, or a folder that has a copy of each file at its whole path */
	GPtrArray *files; /* slurm.conf first; a missing one only if it is included */
	GArray *settings; /* in the order in which Slurm reads them */
};

/* Both paths are absolute; `installed` may be NULL. A candidate is read as if its folder had been
 * copied over the installed one: its files replace those that an Include names there, and the
 * installed ones make up for those that it lacks. Never NULL. */
struct conf_set *conf_set_load(const char *slurm_conf, const char *installed);
/* The same from the copies under `root`, or for NULL from the files themselves. */
struct conf_set *conf_set_load_under(const char *root, const char *slurm_conf);
/* Only slurm.conf and what it includes. */
struct conf_set *conf_set_load_settings(const char *slurm_conf);
void conf_set_destroy(struct conf_set *set);

typedef struct conf_set conf_set;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(conf_set, conf_set_destroy)

/* The value that counts, or NULL. */
const char *conf_set_value(const struct conf_set *set, const char *key);

/* Whether that value is a list with this plugin, as "lua" or "job_submit/lua". */
bool conf_set_has_plugin(const struct conf_set *set, const char *key, const char *plugin);

/* Where to read the file that Slurm would look for at `path`. For g_free(). */
char *conf_set_source(const struct conf_set *set, const char *path);
