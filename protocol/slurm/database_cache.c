#include "protocol/slurm/database_cache.h"

#include <errno.h>
#include <string.h>

#include "protocol/slurm/release.h"

/* Every release exports these, and no public header declares them. Slurm's own functions pack the
 * records, since their layout changes with each release. */
struct packed {
	uint32_t magic;
	char *bytes;
	uint32_t room;
	uint32_t size;
};

typedef void record_packer(void *record, uint16_t version, struct packed *buffer);

extern struct packed *slurm_init_buf(uint32_t room);
extern void slurm_free_buf(struct packed *buffer);
extern void slurm_pack16(uint16_t value, struct packed *buffer);
extern void slurm_pack32(uint32_t value, struct packed *buffer);
extern void slurm_pack_time(time_t value, struct packed *buffer);
extern record_packer slurmdb_pack_assoc_rec, slurmdb_pack_qos_rec, slurmdb_pack_res_rec,
	slurmdb_pack_tres_rec, slurmdb_pack_user_rec, slurmdb_pack_wckey_rec;

enum {
	FIRST_ROOM = 1 << 16,
	/* Each list in the file follows the number of the message that would add it. */
	ADD_ASSOCIATIONS = 1404,
	ADD_USERS = 1406,
	ADD_QOS = 1447,
	ADD_WCKEYS = 1452,
	ADD_RESOURCES = 1477,
	LAST_BUILT_IN_TRES = 1000,
};

static struct packed *file_begin(void)
{
	struct packed *file = slurm_init_buf(FIRST_ROOM);

	slurm_pack16(release_protocol_version(), file);
	slurm_pack_time(time(NULL), file);
	return file;
}

/* Frees the buffer. */
static json_t *file_end(struct packed *file)
{
	g_autofree char *text = g_base64_encode((const guchar *)file->bytes, file->size);

	slurm_free_buf(file);
	return json_string(text);
}

static void pack_records(struct packed *file, const GPtrArray *records, record_packer *pack)
{
	slurm_pack32(records->len, file);
	FOR_EACH_POINTER (void, record, records)
		pack(record, release_protocol_version(), file);
	slurm_pack32(SLURM_SUCCESS, file);
}

/* Takes over the list, which is NULL if the query has failed. */
static bool pack_list(struct packed *file, uint16_t message, slurm_list *list, record_packer *pack)
{
	if (!list)
		return false;
	g_autoptr(GPtrArray) records = release_list_elements(list);

	slurm_pack16(message, file);
	pack_records(file, records, pack);
	slurm_list_destroy(list);
	return true;
}

/* The queries and their order are slurmctld's. NULL if one fails. */
static json_t *associations_file(void *connection, const char *cluster)
{
	slurm_list *clusters = slurm_list_create(NULL);
	slurmdb_res_cond_t resources;
	struct packed *file = file_begin();

	slurm_list_append(clusters, (void *)cluster);
	slurmdb_init_res_cond(&resources, false);
	resources.cluster_list = clusters;
	resources.with_clusters = 1;
	const bool whole =
		pack_list(file, ADD_USERS,
			  slurmdb_users_get(connection, &(slurmdb_user_cond_t){.with_coords = 1}),
			  slurmdb_pack_user_rec) &&
		pack_list(file, ADD_RESOURCES, slurmdb_res_get(connection, &resources),
			  slurmdb_pack_res_rec) &&
		pack_list(file, ADD_QOS, slurmdb_qos_get(connection, NULL), slurmdb_pack_qos_rec) &&
		pack_list(file, ADD_WCKEYS,
			  slurmdb_wckeys_get(connection,
					     &(slurmdb_wckey_cond_t){.cluster_list = clusters}),
			  slurmdb_pack_wckey_rec) &&
		pack_list(file, ADD_ASSOCIATIONS,
			  slurmdb_associations_get(
				  connection, &(slurmdb_assoc_cond_t){.cluster_list = clusters}),
			  slurmdb_pack_assoc_rec);
	g_autoptr(json_t) text = file_end(file);

	slurm_list_destroy(clusters);
	return whole ? g_steal_pointer(&text) : NULL;
}

static uint32_t id_of(const GPtrArray *known, const char *type, const char *name)
{
	FOR_EACH_POINTER (const slurmdb_tres_rec_t, tres, known)
		if (g_ascii_strcasecmp(tres->type, type) == 0 &&
		    g_ascii_strcasecmp(tres->name ? tres->name : "", name ? name : "") == 0)
			return tres->id;
	return 0;
}

/* slurmctld keeps just the TRES of AccountingStorageTRES, and has slurmdbd number the new ones. */
static json_t *tres_file(const GPtrArray *known, const char *wanted)
{
	g_auto(GStrv) words = g_strsplit(wanted, ",", -1);
	g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(g_free);
	uint32_t last_id = LAST_BUILT_IN_TRES;
	struct packed *file = file_begin();

	FOR_EACH_POINTER (const slurmdb_tres_rec_t, tres, known)
		last_id = MAX(last_id, tres->id);
	for (size_t i = 0; words[i]; i++) {
		char *slash = strchr(words[i], '/');
		slurmdb_tres_rec_t tres = {.type = words[i], .name = slash ? slash + 1 : NULL};
		if (slash)
			*slash = '\0';
		if (id_of(records, tres.type, tres.name))
			continue;
		tres.id = id_of(known, tres.type, tres.name);
		tres.id = tres.id ? tres.id : ++last_id;
		g_ptr_array_add(records, g_memdup(&tres, sizeof tres));
	}
	pack_records(file, records, slurmdb_pack_tres_rec);
	return file_end(file);
}

static json_t *read_cache(void *connection, const json_t *request)
{
	slurm_list *list = slurmdb_tres_get(connection, &(slurmdb_tres_cond_t){0});
	g_autoptr(GPtrArray) known = release_list_elements(list);
	json_t *associations =
		list ? associations_file(connection, json_get_text(request, "cluster")) : NULL;
	json_t *answer = associations
				 ? json_pack("{so so so}", "associations", associations, "old_tres",
					     tres_file(known, json_get_text(request, "old_tres")),
					     "new_tres",
					     tres_file(known, json_get_text(request, "new_tres")))
				 : NULL;

	if (list)
		slurm_list_destroy(list);
	return answer;
}

json_t *slurm_answer_cache(const json_t *request)
{
	/* With slurmdbd down there is still a connection, and only errno tells. */
	errno = 0;
	void *connection = slurmdb_connection_get(NULL);
	json_t *answer = errno ? NULL : read_cache(connection, request);
	const int problem = errno;

	slurmdb_connection_close(&connection);
	return answer ? answer
		      : json_pack("{ss}", "error",
				  problem ? slurm_strerror(problem) : "it refused the query");
}
