#include "auditor/rehearsal/stand_in_nodes.h"

#include <string.h>

#include "auditor/rehearsal/layout.h"
#include "protocol/conf/node_gres.h"
#include "protocol/rehearsal/overrides.h"
#include "protocol/rehearsal/stand_in_files.h"

/* slurmd only looks whether they exist. On this host that can be seen; of another it is assumed. */
static bool add_devices(struct rehearsal_parts *parts, const struct stand_in *stand_in,
			const GPtrArray *devices)
{
	FOR_EACH_POINTER (const char, path, devices) {
		const bool exists = !stand_in->is_local ||
				    g_str_has_prefix(path, MADE_UP_DEVICES) ||
				    g_file_test(path, G_FILE_TEST_EXISTS);
		if (exists && g_path_is_absolute(path) && strcmp(path, "/dev/null") != 0 &&
		    !workspace_add_link(parts->workspace, path, "/dev/null", &parts->obstacle))
			return false;
	}
	return true;
}

static bool add_file(struct rehearsal_parts *parts, uint32_t number, const char *name,
		     const char *text)
{
	g_autofree char *path = g_strdup_printf(INSIDE_NODES "/%u/%s", number, name);

	workspace_remove(parts->workspace, path);
	return !text || workspace_add_text(parts->workspace, path, text, &parts->obstacle);
}

static struct stand_in_gres gres_of(const struct rehearsal_parts *parts,
				    const struct stand_in *stand_in, const struct node_line *line,
				    const struct audit *live)
{
	const struct node_audit *node = audit_find_node(live, stand_in->node);
	/* Before the edit, only an edit's evidence that the node reads gres.conf is lacking. */
	const bool is_before_edit = parts->in_use == parts->loaded;

	return (struct stand_in_gres){
		is_before_edit ? stand_in->surely_reads_it : stand_in->reads_gres_conf,
		node && (is_before_edit || !stand_in->gres_edited) ? &node->reading.gres
								   : &line->gres,
		node ? &node->reading.gres_used : NULL};
}

static bool write_stand_in(struct rehearsal_parts *parts, uint32_t number,
			   const struct node_line *line, const struct audit *live)
{
	const struct stand_in *stand_in = parts->plan.stand_ins->pdata[number];
	const struct conf_set *set = parts->in_use;
	g_autofree char *auth_info = overrides_auth_info(set, INSIDE_MUNGE_SOCKET);
	g_autofree char *spool = g_strdup_printf(INSIDE_NODE_SPOOL, number);
	g_autofree char *own_key = g_strdup_printf(INSIDE_NODES "/%u/slurm.key", number);
	g_autofree char *key = g_build_filename(parts->set->folder, "slurm.key", NULL);
	g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *gres_conf =
		stand_in_gres_conf(set, gres_of(parts, stand_in, line, live), devices);
	g_autofree char *slurm_conf = stand_in_slurm_conf(
		set, line,
		(struct stand_in_place){parts->host_name, auth_info, parts->account.name, spool,
					COPY_PORT + 1 + number});
	const uint32_t release = parts->programs.release;
	/* The sandbox has no cgroups. Before "disabled", the v1 plugin loads without them. */
	const char *cgroup_conf = release >= 2405   ? "CgroupPlugin=disabled\n"
				  : release >= 2108 ? "CgroupPlugin=cgroup/v1\n"
						    : NULL;

	return workspace_add_folder(parts->workspace, spool, &parts->obstacle) &&
	       workspace_add_link(parts->workspace, own_key, key, &parts->obstacle) &&
	       add_devices(parts, stand_in, devices) &&
	       add_file(parts, number, "gres.conf", gres_conf) &&
	       add_file(parts, number, "cgroup.conf", cgroup_conf) &&
	       add_file(parts, number, "slurm.conf", slurm_conf);
}

bool stand_in_nodes_write(struct rehearsal_parts *parts, const struct audit *live)
{
	g_autoptr(GHashTable) node_gres = node_gres_read(parts->in_use);
	g_autoptr(GHashTable) lines = node_lines_read(parts->in_use, node_gres);

	for (uint32_t i = 0; i < parts->plan.stand_ins->len; i++) {
		const struct stand_in *stand_in = parts->plan.stand_ins->pdata[i];
		const struct node_line *line = g_hash_table_lookup(lines, stand_in->node);
		if (line && !write_stand_in(parts, i, line, live))
			return false;
	}
	return true;
}

static char *last_words_of(const struct workspace *workspace, uint32_t number)
{
	g_autofree char *mark_inside = g_strdup_printf(INSIDE_NODE_ENDED, number);
	g_autofree char *log_inside = g_strdup_printf(INSIDE_NODE_LOG, number);
	g_autofree char *own_folder = g_strdup_printf(INSIDE_NODES "/%u/", number);
	g_autofree char *mark = workspace_path(workspace, mark_inside);
	g_autofree char *log_path = workspace_path(workspace, log_inside);
	const bool ended = g_file_test(mark, G_FILE_TEST_EXISTS);
	g_autofree char *log = NULL;

	/* It waits for a missing device or Include, and then gives up. */
	if (!g_file_get_contents(log_path, &log, NULL, NULL) ||
	    !(ended || strstr(log, "Waiting for gres.conf file") ||
	      strstr(log, "retrying in 1sec")))
		return NULL;
	g_autofree char *complaint = stand_in_complaint(log);
	g_auto(GStrv) pieces = g_strsplit(complaint ? complaint : "", own_folder, -1);

	return g_strjoinv("", pieces);
}

void stand_in_nodes_look(const struct rehearsal_parts *parts)
{
	for (uint32_t i = 0; i < pointer_count(parts->plan.stand_ins); i++) {
		struct stand_in *stand_in = parts->plan.stand_ins->pdata[i];
		if (!stand_in->last_words)
			stand_in->last_words = last_words_of(parts->workspace, i);
	}
}
