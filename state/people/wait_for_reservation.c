/* A job that waits for its own reservation, or for nodes that another has. */
#include "state/base/lists.h"
#include "state/base/words.h"
#include "state/people/node_survey.h"
#include <string.h>

enum {
	RESERVATIONS_SHOWN = 2,
	TIME_LIMITS_TRIED = 4, /* each fits the job to all nodes again */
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

	if (reservation->start_time <= telling->now) {
		tell(telling, "%s has %s until %s.", name, what,
		     phrase_time(telling, reservation->end_time));
		if (reservation->maintenance ||
		    g_hash_table_size(reservation->node_set) < telling->request->min_nodes)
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
}

/* Suggests the longest time limit that gets the job past enough of the reservations ahead. */
static void advise_shorter_time(struct telling *telling)
{
	const GArray *reservations = telling->details->reservations;
	guint tried = 0;

	/* They are in the order of their starts. */
	for (guint i = reservations->len;
	     i-- > 0 && tried++ < TIME_LIMITS_TRIED && !telling->story->advice;) {
		const int64_t minutes =
			(g_array_index(reservations, struct reservation, i).start_time -
			 telling->now) /
			60;

		if (minutes <= 1)
			return;

		const struct node_access access = access_of(telling, minutes - 1);
		struct survey survey = survey_of(telling, access);

		if (survey.fits[AS_IT_IS] &&
		    (!telling->story->minutes || minutes <= telling->story->minutes))
			advise(telling,
			       "With a time limit below %s it would end in time. Otherwise it "
			       "waits until the reservation is over.",
			       phrase_keep(telling, word_time_limit((uint64_t)minutes)));
		survey_clear(&survey);
		g_hash_table_unref(access.reserved);
	}
}

static int64_t gap_minutes_of(const struct reservation *reservation)
{
	return reservation->period_minutes - (reservation->end_time - reservation->start_time) / 60;
}

/* Reservations that repeat can leave no gap that is long enough, however long the job waits. */
static void tell_too_short_gaps(struct telling *telling, struct node_access access)
{
	const int64_t minutes = telling->request->least_minutes ? telling->request->least_minutes
								: telling->story->minutes;
	g_autoptr(GHashTable) barred = g_hash_table_new(NULL, NULL);
	const struct reservation *widest = NULL;

	FOR_EACH_STRUCT (const struct reservation, each, telling->details->reservations) {
		if (!each->period_minutes || each->partial ||
		    each == job_details_own_reservation(telling->details) ||
		    (minutes && minutes <= gap_minutes_of(each)))
			continue;
		widest = widest && gap_minutes_of(widest) > gap_minutes_of(each) ? widest : each;
		FOR_EACH_VALUE (char, name, each->node_set)
			g_hash_table_insert(barred, name, (void *)each);
	}
	if (!widest || telling->request->has_reservation)
		return;

	struct survey survey = survey_of(telling, (struct node_access){barred, access.own});

	if (!survey.fits[WITHOUT_JOBS_ALL_IN_SERVICE]) {
		const char *gap = phrase_keep(
			telling, word_time_limit((uint64_t)MAX(gap_minutes_of(widest), 0)));

		tell(telling,
		     "Waiting will not help: reservation %s repeats, and leaves at most %s in "
		     "between.",
		     widest->name, gap);
		advise(telling,
		       "Give it a time limit below %s, or have an admin change that reservation.",
		       gap);
	}
	survey_clear(&survey);
}

void tell_reserved(struct telling *telling, const struct survey *survey, struct node_access access)
{
	guint told = 0;
	const GArray *reservations = telling->details->reservations;

	if (viewer_sees_reservations(telling->viewer)) {
		tell_too_short_gaps(telling, access);
		advise_shorter_time(telling);
	}
	/* The latest comes first, since it keeps the job off the nodes for longest. */
	for (guint i = reservations->len; i-- > 0;) {
		const struct reservation *reservation =
			&g_array_index(reservations, struct reservation, i);
		g_autoptr(GPtrArray) nodes = g_ptr_array_new();

		FOR_EACH_POINTER (char, name, survey->reserved)
			if (g_hash_table_lookup(access.reserved, name) == reservation ||
			    (reservation->maintenance &&
			     g_hash_table_contains(reservation->node_set, name) &&
			     reservation != job_details_own_reservation(telling->details)))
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

/* Its list has names or uids, of those who are admitted or, each after a '-', of those who are not.
 */
static bool bars_its_user(struct telling *telling, const struct reservation *own)
{
	const char *user = telling->job->profile.user;

	if (!own->users || !*own->users || !user ||
	    g_strcmp0(telling->job->profile.reason, "Reservation") != 0)
		return false;

	const char *sign = *own->users == '-' ? "-" : "";
	const bool is_listed =
		list_has(own->users, phrase(telling, "%s%s", sign, user)) ||
		list_has(own->users, phrase(telling, "%s%u", sign, telling->job->user_id));

	/* Slurm admits root and SlurmUser to any reservation. */
	return is_listed == (*sign != '\0') && telling->job->user_id != 0 &&
	       audit_rules(telling->audit) &&
	       telling->job->user_id != audit_rules(telling->audit)->slurm_user_id;
}

bool tell_own_reservation(struct telling *telling)
{
	const struct reservation *own = job_details_own_reservation(telling->details);

	if (!own || !viewer_sees_reservations(telling->viewer))
		return false;
	if (bars_its_user(telling, own)) {
		tell(telling,
		     "Waiting will not help: its reservation %s no longer admits its user.",
		     own->name);
		advise(telling,
		       "Have an admin add the user again, or take the job out of the reservation "
		       "with 'scontrol update JobId=%u Reservation='.",
		       telling->job->id);
		return true;
	}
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
