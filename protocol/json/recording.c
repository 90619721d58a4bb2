#include "protocol/json/recording.h"

#include <inttypes.h>

#include "protocol/json/finding_json.h"
#include "protocol/json/job_request_json.h"
#include "protocol/json/probe_wire.h"
#include "protocol/json/stored_job.h"
#include "protocol/json/witness_json.h"
#include "protocol/text/log_line.h"
#include "state/base/error.h"
#include "state/base/names.h"
#include "state/hazards/hazard.h"
#include "state/people/people.h"

#define TIME_LIMIT_MS (INT64_C(1) << 50)

static const char *const keys[RECORDED_KINDS] = {
	"start", "finding", "job",   "facts",        "read", "answer", "judge",  "tick",
	"log",   "growth",  "blind", "false_record", "stop", "gap",    "witness"};

char *recording_line(enum recorded kind, json_t *value, struct moment now)
{
	g_autoptr(json_t) line =
		json_pack("{s[II] so}", "at", (json_int_t)now.wall_ms, (json_int_t)now.steady_ms,
			  keys[kind], value ? value : json_null());

	return json_line(line);
}

struct player {
	struct replay *replay;
	struct people_watch people;
	struct audit *audit;
};

static void keep_finding(void *context, const struct finding *finding,
			 enum finding_change change G_GNUC_UNUSED)
{
	const struct player *player = context;
	g_autofree char *id = g_strdup_printf("%" PRIu64, finding->id);

	people_note_owners(player->audit,
			   findings_find_id(audit_findings(player->audit), finding->id));
	json_object_set_new(player->replay->findings, id, finding_to_json(finding));
}

static void end_run(struct player *player)
{
	if (!player->audit)
		return;
	g_autoptr(GPtrArray) all = findings_list(audit_findings(player->audit), true);
	FOR_EACH_POINTER (const struct finding, finding, all)
		keep_finding(player, finding, FINDING_UPDATED);
	audit_destroy(g_steal_pointer(&player->audit));
}

static bool restore_finding(struct audit *audit, const json_t *value)
{
	struct finding *finding = finding_from_json(value);

	if (finding && finding->kind != FINDING_FALSE_RECORD &&
	    !findings_find_id(audit_findings(audit), finding->id)) {
		audit_restore_finding(audit, finding);
		return true;
	}
	finding_destroy(finding);
	return false;
}

static bool restore(struct audit *audit, enum recorded kind, const json_t *value)
{
	struct controller_facts facts = {0};

	/* The journal can be read late, when it adds no facts and no job that a round has missed.
	 */
	if (kind == RECORDED_FINDING)
		return restore_finding(audit, value);
	if (kind == RECORDED_JOB)
		return (!audit_stats(audit)->rounds ||
			ledger_find_job(audit_ledger(audit), json_get_u32(value, "id"))) &&
		       stored_job_restore(value, audit_ledger(audit));
	if (audit_has_facts(audit))
		return false;
	controller_facts_from_json(value, &facts);
	audit_restore_facts(audit, &facts);
	controller_facts_clear(&facts);
	return true;
}

static bool take_false_record(struct player *player, const json_t *value)
{
	struct finding *finding = finding_from_json(value);
	struct findings *findings = audit_findings(player->audit);

	if (finding) {
		keep_finding(player, finding, FINDING_UPDATED);
		findings->next_id = MAX(findings->next_id, finding->id + 1);
	}
	finding_destroy(finding);
	return finding != NULL;
}

static bool play(struct player *player, enum recorded kind, const json_t *value, struct moment now)
{
	struct audit *audit = player->audit;
	const json_t *first = json_array_get(value, 0);
	struct read_request request;
	struct log_event event;

	switch (kind) {
	case RECORDED_READ:
		if (audit_is_reading(audit) || !read_request_from_json(value, &request))
			return false;
		audit_begin_read(audit, &request, now);
		return true;
	case RECORDED_ANSWER:
		return probe_wire_feed(audit, value, now);
	case RECORDED_JUDGE:
		if (!audit_can_judge(audit))
			return false;
		audit_judge_round(audit, now);
		hazards_follow(audit);
		people_follow(&player->people, audit);
		player->replay->rounds++;
		return true;
	case RECORDED_TICK:
		audit_pass_time(audit, now);
		return true;
	case RECORDED_LOG:
		if (json_is_string(value) && log_message_parse(json_string_value(value), &event))
			audit_take_log_event(audit, &event, now);
		return true;
	case RECORDED_GROWTH:
		audit_take_log_growth(audit, (uint64_t)json_integer_value(first),
				      json_integer_value(json_array_get(value, 1)));
		return true;
	case RECORDED_GAP:
		audit_take_log_gap(audit, now);
		return true;
	case RECORDED_WITNESS:
		return witness_line_feed(audit, value, now);
	case RECORDED_BLIND:
		if (json_is_string(first))
			audit_set_blind(audit, json_string_value(first),
					json_string_value(json_array_get(value, 1)), now);
		return json_is_string(first);
	case RECORDED_FALSE_RECORD:
		return take_false_record(player, value);
	case RECORDED_STOP:
		audit_flush_log(audit, now);
		return true;
	default:
		return restore(audit, kind, value);
	}
}

static bool play_line(struct player *player, const json_t *line, GError **error)
{
	const json_t *at = json_object_get(line, "at");
	const json_t *start = json_object_get(line, keys[RECORDED_START]);
	const struct moment now = {json_integer_value(json_array_get(at, 0)),
				   json_integer_value(json_array_get(at, 1))};

	if (json_get_number(start, "format") > RECORDING_FORMAT)
		return fail(error, "it has format %" PRId64 ", from a later sledger than this",
			    json_get_number(start, "format"));
	if (start) {
		end_run(player);
		player->people = (struct people_watch){.read_request = job_request_from_text};
		player->audit = audit_create(
			(struct planner_settings){0}, MAX(json_get_amount(start, "first_id"), 1),
			(struct audit_listener){.context = player,
						.finding_changed = keep_finding});
		return true;
	}
	if (!player->audit)
		return fail(error, "this is not a recording made by sledgerd");
	if (now.wall_ms <= 0 || now.wall_ms > TIME_LIMIT_MS || now.steady_ms < 0 ||
	    now.steady_ms > TIME_LIMIT_MS)
		return fail(error, "the line has no valid time");
	for (enum recorded kind = RECORDED_FINDING; kind < RECORDED_KINDS; kind++)
		if (json_object_get(line, keys[kind]) &&
		    play(player, kind, json_object_get(line, keys[kind]), now))
			return true;
	return fail(error, "the line makes no sense here");
}

bool recording_replay(struct text_file *file, struct replay *replay, GError **error)
{
	struct player player = {.replay = replay};
	g_autoptr(GError) reason = NULL;

	*replay = (struct replay){.findings = json_object()};
	for (const char *text = NULL; !reason && (text = text_file_next(file));) {
		g_autoptr(json_t) line = json_parse_object(text, NULL);
		/* A daemon that was killed leaves half a line, and the next one starts after it. */
		const bool after_crash = replay->cut_short;
		replay->cut_short = *text ? !line && player.audit : after_crash;
		if (*text && after_crash && !json_object_get(line, keys[RECORDED_START]))
			fail(&reason, "the line before this one is damaged, or longer than %d MiB",
			     TEXT_LINE_LIMIT >> 20);
		else if (*text && !replay->cut_short)
			play_line(&player, line, &reason);
	}
	const bool began = player.audit != NULL;
	end_run(&player);
	if (reason)
		return text_file_fail(file, error, "%s", reason->message);
	return text_file_check(file, error) &&
	       (began || fail(error, "%s: it is empty", text_file_name(file)));
}
