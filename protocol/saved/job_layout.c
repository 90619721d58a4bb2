#include "protocol/saved/job_layout.h"

#include "protocol/text/json_fields.h"

static bool get_whole(const json_t *object, const char *path, uint64_t *whole)
{
	const json_t *value = json_get_path(object, path);
	const double number = json_number_value(value);

	if (!json_is_number(value) || number < 0 || number > 0x1p53)
		return false;
	*whole = (uint64_t)number;
	return true;
}

static bool is_allocated(const json_t *core)
{
	const json_t *flags = json_object_get(core, "status");

	FOR_EACH_JSON (flag, flags)
		if (g_strcmp0(json_string_value(flag), "ALLOCATED") == 0)
			return true;
	return false;
}

/* Each socket lists all its cores, and the controller numbers them across the node. */
static bool read_cores(const json_t *sockets, struct index_set *cores)
{
	uint32_t index = 0;

	FOR_EACH_JSON (socket, sockets) {
		const json_t *listed = json_object_get(socket, "cores");
		for (size_t c = 0; c < json_array_size(listed); c++, index++) {
			if (!is_allocated(json_array_get(listed, c)))
				continue;
			if (index >= INDEX_SET_LIMIT)
				return false;
			index_set_add(cores, index);
		}
	}
	return index > 0;
}

struct job_layout *job_layout_from_json(const json_t *job)
{
	const json_t *nodes = json_get_path(job, "job_resources.nodes.allocation");
	const size_t count = json_array_size(nodes);
	uint64_t started = 0;
	uint64_t resized = 0;

	if (!count || !get_whole(job, "start_time.number", &started) ||
	    !get_whole(job, "resize_time.number", &resized))
		return NULL;
	g_autofree struct job_layout *layout =
		g_malloc0(sizeof *layout + count * sizeof(struct node_layout));
	layout->start_time = (int64_t)started;
	layout->resize_time = (int64_t)resized;
	layout->node_count = (uint32_t)count;
	for (size_t k = 0; k < count; k++) {
		const json_t *node = json_array_get(nodes, k);
		uint64_t cpus = 0;
		if (!get_whole(node, "memory.allocated", &layout->nodes[k].memory_mb) ||
		    !get_whole(node, "cpus.count", &cpus))
			return NULL;
		layout->nodes[k].cpus = (uint32_t)cpus;
		layout->nodes[k].cores_known =
			read_cores(json_object_get(node, "sockets"), &layout->nodes[k].cores);
	}
	return g_steal_pointer(&layout);
}

GHashTable *job_layouts_parse(const char *output)
{
	/* Slurm passes on whatever bytes a user gave, and prints unsigned 64-bit numbers. */
	g_autofree char *text = g_utf8_make_valid(output, -1);
	g_autoptr(json_t) reply = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	const json_t *jobs = json_object_get(reply, "jobs");

	if (!json_is_array(jobs))
		return NULL;
	GHashTable *layouts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	FOR_EACH_JSON (job, jobs) {
		uint64_t id = 0;
		struct job_layout *layout =
			get_whole(job, "job_id", &id) ? job_layout_from_json(job) : NULL;
		if (layout)
			g_hash_table_insert(layouts, GUINT_TO_POINTER((uint32_t)id), layout);
	}
	return layouts;
}
