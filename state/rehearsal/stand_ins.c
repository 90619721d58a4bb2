#include "state/rehearsal/stand_ins.h"

#include <inttypes.h>
#include <string.h>

#include "state/rehearsal/changes.h"

struct applicant {
	struct stand_in stand_in;
	const char *kind; /* interned */
	uint32_t stake;
	bool chosen;
};

static void stand_in_free(void *data)
{
	struct stand_in *stand_in = data;

	g_ptr_array_unref(stand_in->kin);
	g_free(stand_in->last_words);
	g_free(stand_in);
}

/* How much a node needs a stand-in of its own. Slurm's defects at a start strike where GRES are
 * held or reserved, so a reservation outranks GRES in use, which outrank any other job. */
static uint32_t stake_of(const struct node_audit *node)
{
	if (!node)
		return 0;
	return (node->reading.reserved ? 4U : 0) +
	       (gres_list_is_idle(&node->reading.gres_used) ? 0 : 2U) +
	       (node->subject.books->holders->len ? 1U : 0);
}

/* Only a node that is in touch with the controller can be expected to register again. `setup` is
 * NULL for a node that the edit adds, which is expected to unless its line says otherwise. */
static bool would_register(const struct node_line *line, const struct node_setup *setup,
			   const struct node_audit *node)
{
	if (!setup)
		return !line->is_absent;
	return node && node->subject.listed && node->reading.registered && !node->reading.invalid &&
	       !node->reading.power_saving && !node->reading.down;
}

/* An interned text that is equal for nodes that one stand-in can speak for. */
static const char *kind_of(const struct node_line *line, const struct node_audit *node,
			   const struct stand_in *stand_in)
{
	g_autoptr(GString) kind = g_string_new(NULL);

	g_string_printf(kind, "%s\n%s\n%d%d%d", line->pairs, line->gres_lines, node != NULL,
			stand_in->reads_gres_conf, stand_in->is_local);
	for (uint32_t i = 0; node && i < node->reading.gres.length; i++) {
		const struct gres_item *item = &node->reading.gres.items[i];
		g_string_append_printf(kind, " %s:%s:%" PRIu64, item->name,
				       item->type ? item->type : "", item->count);
	}
	return g_intern_string(kind->str);
}

/* Makes the node a candidate for a stand-in, if its real slurmd would register, and works out which
 * gres.conf that stand-in would read. */
static void add_applicant(GArray *applicants, const struct stand_in_question *question,
			  const struct node_line *line)
{
	const struct node_setup *setup = inventory_node(question->inventory, line->name);
	const struct node_audit *node = setup ? audit_find_node(question->live, line->name) : NULL;

	if (!would_register(line, setup, node))
		return;
	struct stand_in stand_in = {
		.node = line->name,
		.gres_edited = !node || gres_is_edited(&node->reading.gres, &line->gres),
		.is_local = setup && setup->local,
	};

	/* Many sites keep a gres.conf on each node, and none or a stale one on the controller. */
	stand_in.surely_reads_it = question->configless || stand_in.is_local;
	stand_in.reads_gres_conf = stand_in.surely_reads_it || question->gres_conf_edited ||
				   (stand_in.gres_edited && question->has_gres_conf);
	stand_in.is_edited =
		stand_in.gres_edited || (question->gres_conf_edited && line->gres.length);
	const struct applicant applicant = {stand_in, kind_of(line, node, &stand_in),
					    stake_of(node), false};

	g_array_append_val(applicants, applicant);
}

static int compare_applicants(const void *a, const void *b)
{
	const struct applicant *left = a;
	const struct applicant *right = b;

	if (left->stand_in.is_edited != right->stand_in.is_edited)
		return left->stand_in.is_edited ? -1 : 1;
	if (left->stake != right->stake)
		return left->stake > right->stake ? -1 : 1;
	return strverscmp(left->stand_in.node, right->stand_in.node);
}

static int compare_stakes(const void *a, const void *b)
{
	return (int)((const struct applicant *)b)->stake -
	       (int)((const struct applicant *)a)->stake;
}

static struct stand_in *choose(GPtrArray *chosen, struct applicant *applicant)
{
	struct stand_in *stand_in = g_new(struct stand_in, 1);

	*stand_in = applicant->stand_in;
	applicant->chosen = true;
	stand_in->kin = g_ptr_array_new();
	g_ptr_array_add(stand_in->kin, (void *)stand_in->node);
	g_ptr_array_add(chosen, stand_in);
	return stand_in;
}

GPtrArray *stand_ins_choose(const struct stand_in_question *question, GPtrArray *left_out)
{
	g_autoptr(GArray) applicants = g_array_new(FALSE, FALSE, sizeof(struct applicant));
	g_autoptr(GHashTable) by_kind = g_hash_table_new(NULL, NULL);
	GPtrArray *chosen = g_ptr_array_new_with_free_func(stand_in_free);

	FOR_EACH_VALUE (const struct node_line, line, question->lines)
		add_applicant(applicants, question, line);
	g_array_sort(applicants, compare_applicants);
	FOR_EACH_STRUCT (struct applicant, applicant, applicants)
		if (chosen->len < STAND_IN_LIMIT &&
		    !g_hash_table_contains(by_kind, applicant->kind))
			g_hash_table_insert(by_kind, (void *)applicant->kind,
					    choose(chosen, applicant));
	/* Every kind has had its turn. Places that are left go to the nodes with the most at stake;
	 * the other nodes are spoken for by the stand-in of their kind. */
	g_array_sort(applicants, compare_stakes);
	FOR_EACH_STRUCT (struct applicant, applicant, applicants) {
		const struct stand_in *speaker = g_hash_table_lookup(by_kind, applicant->kind);
		if (applicant->chosen)
			continue;
		if (chosen->len < STAND_IN_LIMIT && applicant->stake)
			choose(chosen, applicant);
		else if (speaker)
			g_ptr_array_add(speaker->kin, (void *)applicant->stand_in.node);
		else if (applicant->stand_in.is_edited)
			g_ptr_array_add(left_out, (void *)applicant->stand_in.node);
	}
	return chosen;
}
