#include "state/rehearsal/rehearsed.h"

const struct gres_list *rehearsed_node_gres(const struct rehearsed *rehearsed, const char *node)
{
	GHashTable *edited = rehearsed->after.new_gres;
	const struct gres_list *configured =
		edited ? g_hash_table_lookup(edited, g_intern_string(node)) : NULL;
	/* Until a node registers, a copy may show the GRES of its saved state. So those that the
	 * files do not edit are as they were. */
	const struct node_audit *shown = audit_find_node(
		rehearsed->real || !edited ? rehearsed->after.audit : rehearsed->before.audit,
		node);

	return configured || !shown || !shown->reading.gres_readable ? configured
								     : &shown->reading.gres;
}
