#include "state/rehearsal/rehearsed.h"

const struct gres_list *rehearsed_node_gres(const struct rehearsed *rehearsed, const char *node)
{
	const struct gres_list *configured =
		g_hash_table_lookup(rehearsed->node_gres, g_intern_string(node));
	const struct node_audit *copy = audit_find_node(rehearsed->copy, node);

	/* A dynamic node is in no file, so the copy's own reading of it is used. */
	return configured || !copy || !copy->reading.gres_readable ? configured
								   : &copy->reading.gres;
}
