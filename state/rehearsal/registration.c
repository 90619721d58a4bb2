#include "state/rehearsal/registration.h"

#include <inttypes.h>

static const struct gres_line *line_at(const struct declared_gres *declared, guint i)
{
	return &g_array_index(declared->lines, struct gres_line, i);
}

static bool is_same_word(const char *a, const char *b)
{
	return a && b && g_ascii_strcasecmp(a, b) == 0;
}

/* Why slurmd would refuse the node's lines of gres.conf, or NULL. The lines of one GRES must all
 * have File or all lack it, and the same goes for Type. With neither, only one line is allowed. */
static char *find_contradiction(const struct declared_gres *declared)
{
	for (guint i = 0; i < declared->lines->len; i++) {
		const struct gres_line *line = line_at(declared, i);
		for (guint k = 0; k < i; k++) {
			const struct gres_line *other = line_at(declared, k);
			if (other->name != line->name)
				continue;
			if (other->has_files != line->has_files || !other->type != !line->type)
				return g_strdup_printf(
					"slurmd would not start: only some lines for %s in "
					"gres.conf have %s",
					line->name,
					other->has_files != line->has_files ? "File" : "Type");
			if (!line->has_files && !line->type)
				return g_strdup_printf(
					"slurmd would not start: gres.conf has two lines for %s",
					line->name);
		}
	}
	return NULL;
}

static uint64_t count_gpus(const struct declared_gres *declared, const char *type)
{
	uint64_t count = 0;

	FOR_EACH_STRUCT (const struct gres_line, line, declared->lines)
		if (is_same_word(line->name, "gpu") && line->has_files &&
		    (!type || is_same_word(line->type, type)))
			count += line->count;
	return count;
}

/* Why the node would be drained for too few GPU files, or NULL. Only GPUs are checked: slurmd makes
 * up the count of any other GRES from slurm.conf, but drops a GPU without a file. */
static char *find_missing_gpus(const struct gres_list *configured,
			       const struct declared_gres *declared)
{
	const char *gpu = g_intern_static_string("gpu");

	for (uint32_t i = 0; i < configured->length; i++) {
		const struct gres_item *item = &configured->items[i];
		if (item->name != gpu)
			continue;
		const uint64_t wanted = gres_list_count_of_type(configured, gpu, item->type);
		const uint64_t found = count_gpus(declared, item->type);
		if (found < wanted)
			return g_strdup_printf(
				"it would be drained as invalid: slurm.conf gives it %" PRIu64
				" gpu%s%s, and gres.conf has device files for %" PRIu64,
				wanted, item->type ? ":" : "", item->type ? item->type : "", found);
	}
	return NULL;
}

char *registration_refusal(const struct gres_list *wanted, const struct declared_gres *declared)
{
	if (declared->mistake)
		return g_strconcat("slurmd would not start: ", declared->mistake, NULL);
	if (!declared->known)
		return NULL;
	char *contradiction = find_contradiction(declared);

	return contradiction ? contradiction : find_missing_gpus(wanted, declared);
}

/* Whether slurm.conf gives the node other GRES than it has now. slurmd adds the types that
 * slurm.conf leaves out when it registers, so only the types that slurm.conf names are compared. */
static bool is_gres_edited(const struct gres_list *running, const struct gres_list *configured)
{
	for (uint32_t i = 0; i < running->length; i++) {
		const char *name = running->items[i].name;
		if (gres_list_total(running, name).count != gres_list_total(configured, name).count)
			return true;
	}
	for (uint32_t i = 0; i < configured->length; i++) {
		const struct gres_item *item = &configured->items[i];
		if (item->type ? gres_list_count_of_type(running, item->name, item->type) !=
					 gres_list_count_of_type(configured, item->name, item->type)
			       : item->count > 0 && !gres_list_total(running, item->name).listed)
			return true;
	}
	return false;
}

/* One node of the copy. */
struct registrant {
	const char *name;
	const struct node_setup *before; /* NULL if it is new */
	const struct node_setup *after;
	const struct node_reading *reading; /* in the running controller; NULL if it is new */
	const struct gres_list *wanted;     /* by slurm.conf */
	struct declared_gres declared;
	bool gres_edited;
	bool taken_out; /* of service, in the copy alone */
};

/* Whether to assume that the node reads the gres.conf beside the controller. That needs evidence:
 * many sites keep a gres.conf on each node, and none or a stale one on the controller. */
static bool reads_this_gres_conf(const struct registration_input *input,
				 const struct registrant *node)
{
	return input->configless || node->after->local || input->gres_conf == GRES_CONF_EDITED ||
	       (node->gres_edited && node->declared.lines->len > 0);
}

/* Whether a refusal would be news: the node's GRES were edited, or it is registered and not
 * invalid, and so passed with the files that it read then. */
static bool is_refusal_new(const struct registrant *node)
{
	if (node->gres_edited)
		return true;
	const bool is_registered = node->reading && node->reading->registered;
	return is_registered && node->before && !node->before->invalid;
}

static bool is_in_service(const struct node_reading *reading)
{
	return !reading->drained && !reading->down;
}

static void leave_unchecked(struct forecast *forecast, const char *node, const char *why)
{
	gap_add_name(forecast_gap(forecast, GAP_NODES, why), node);
}

static void judge_node(const struct registration_input *input, const struct registrant *node,
		       struct forecast *forecast)
{
	const bool has_gres = node->wanted->length > 0 || node->declared.lines->len > 0 ||
			      (node->reading && node->reading->gres.length > 0);
	g_autofree char *refusal = reads_this_gres_conf(input, node) && is_refusal_new(node)
					   ? registration_refusal(node->wanted, &node->declared)
					   : NULL;

	if (refusal) {
		struct finding *hazard =
			forecast_add_hazard(forecast, EFFECT_DRAINS_NODE, node->name, NULL,
					    "once %s reads these files, %s", node->name, refusal);
		hazard->confirmed = input->configless || node->after->local;
	} else if (!node->before) {
		leave_unchecked(forecast, node->name,
				"they are new, and no slurmd registers with the copy");
	} else if (node->taken_out) {
		leave_unchecked(forecast, node->name,
				"they are in service, but drained or down in the copy: by the "
				"files, or by a save from before they were resumed");
	} else if (node->gres_edited || node->before->sizes != node->after->sizes) {
		leave_unchecked(forecast, node->name,
				"their sizes, GRES or specialised cores were edited, and slurmd is "
				"drained if it reports others");
	} else if (node->before->address != node->after->address) {
		leave_unchecked(forecast, node->name,
				"their address or port was edited, and the copy reaches no node");
	} else if (has_gres && input->gres_conf == GRES_CONF_EDITED) {
		leave_unchecked(
			forecast, node->name,
			"gres.conf was edited, and only slurmd can check its devices and cores");
	} else if (has_gres && input->gres_conf == GRES_CONF_MAYBE_DELETED) {
		leave_unchecked(
			forecast, node->name,
			"they have GRES, and there is no gres.conf beside slurm.conf; if one was "
			"deleted, nodes with GPUs would be drained");
	}
}

void registration_judge(const struct rehearsed *rehearsed, const struct registration_input *input,
			struct forecast *forecast)
{
	GHashTableIter each;
	void *name = NULL;
	void *setup = NULL;

	for (g_hash_table_iter_init(&each, rehearsed->copy_inventory->nodes);
	     g_hash_table_iter_next(&each, &name, &setup);) {
		const struct node_audit *live = audit_find_node(rehearsed->live, name);
		const struct gres_list *wanted = rehearsed_node_gres(rehearsed, name);
		struct registrant node = {
			.name = name,
			.before = inventory_node(rehearsed->live_inventory, name),
			.after = setup,
			.wanted = wanted ? wanted : &(struct gres_list){0},
			.reading = live && live->subject.listed ? &live->reading : NULL,
			.declared.lines = g_array_new(FALSE, FALSE, sizeof(struct gres_line)),
		};
		const struct node_audit *copy = audit_find_node(rehearsed->copy, name);
		node.taken_out = node.reading && copy && is_in_service(node.reading) &&
				 !is_in_service(&copy->reading);
		input->declare(input->context, name, &node.declared);
		node.gres_edited =
			!node.reading || is_gres_edited(&node.reading->gres, node.wanted);
		if (node.reading && node.gres_edited)
			forecast_add_edited_key(forecast, "Gres");
		judge_node(input, &node, forecast);
		g_array_unref(node.declared.lines);
	}
}
