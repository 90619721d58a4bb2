/* A job that waits for its own reservation, or for nodes that another has. */
#include "state/base/words.h"
#include "state/people/node_survey.h"

enum {
	RESERVATIONS_SHOWN = 2
};

static void tell_reservation(struct telling *telling, const struct reservation *reservation,
			     const GPtrArray *nodes)
{
	const uint32_t minutes = telling->story->minutes;
	const char *name =
		phrase(telling, "%sreservation %s",
		       reservation->maintenance ? "the maintenance " : "", reservation->name);
	const char *what = phrase(telling, "%s%s", reservation->partial ? "cores of " : "",
				  phrase_names(telling, nodes));
	const int64_t minutes_left = (reservation->start_time - telling->now) / 60;

	if (reservation->start_time <= telling->now) {
		tell(telling, "%s has %s until %s.", name, what,
		     phrase_time(telling, reservation->end_time));
		if (reservation->maintenance)
			advise(telling, "Wait until that reservation ends.");
		advise(telling,
		       "Wait until that reservation ends, or submit the job with --reservation=%s "
		       "if its user may use it.",
		       reservation->name);
		return;
	}
	tell(telling, "%s it would run into %s, which takes %s from %s until %s.",
	     minutes ? phrase(telling, "With its time limit of %s",
			      phrase_keep(telling, word_time_limit(minutes)))
		     : "Having no time limit,",
	     name, what, phrase_time(telling, reservation->start_time),
	     phrase_keep(telling, word_time(reservation->end_time)));
	if (minutes_left > 1)
		advise(telling,
		       "With a time limit below %s it would end before that reservation. Otherwise "
		       "it waits until that is over.",
		       phrase_keep(telling, word_time_limit((uint64_t)minutes_left)));
	advise(telling, "Wait until that reservation is over.");
}

void tell_reserved(struct telling *telling, const struct survey *survey, struct node_access access)
{
	guint told = 0;
	g_autoptr(GPtrArray) in_order = g_ptr_array_new();

	/* Those that are yet to begin come first, since a shorter time limit gets past them. */
	for (int has_begun = 0; has_begun <= 1; has_begun++)
		FOR_EACH_STRUCT (struct reservation, reservation, telling->details->reservations)
			if ((reservation->start_time <= telling->now) == has_begun)
				g_ptr_array_add(in_order, reservation);
	FOR_EACH_POINTER (const struct reservation, reservation, in_order) {
		g_autoptr(GPtrArray) nodes = g_ptr_array_new();

		FOR_EACH_POINTER (char, name, survey->reserved)
			if (g_hash_table_lookup(access.reserved, name) == reservation)
				g_ptr_array_add(nodes, name);
		if (nodes->len && viewer_sees_reservations(telling->viewer) &&
		    told++ < RESERVATIONS_SHOWN)
			tell_reservation(telling, reservation, nodes);
	}
	if (!told)
		tell(telling, "Nodes that it needs are reserved for others, now or before its time "
			      "limit would end.");
	advise(telling, "Wait until that reservation is over. If it has not begun, a shorter time "
			"limit may help.");
}

bool tell_own_reservation(struct telling *telling)
{
	const struct reservation *own = job_details_own_reservation(telling->details);

	if (!own || !viewer_sees_reservations(telling->viewer))
		return false;
	if (own->start_time > telling->now && !own->flexible) {
		tell(telling, "Its reservation %s begins only at %s.", own->name,
		     phrase_time(telling, own->start_time));
		advise(telling,
		       "Wait until then, or take the job out of the reservation with 'scontrol "
		       "update JobId=%u Reservation='.",
		       telling->job->id);
		return true;
	}
	if (!own->flexible && own->nodes)
		tell(telling, "It may use only the %s of its reservation %s, which ends at %s.",
		     phrase_amount(telling, "node", g_hash_table_size(own->node_set)), own->name,
		     phrase_time(telling, own->end_time));
	return false;
}
