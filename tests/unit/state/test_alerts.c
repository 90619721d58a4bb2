/* Which alerts go out and when, what they show, and how they read as mail. */
#include "protocol/export/alert_names.h"
#include "protocol/export/incident_alert.h"
#include "protocol/export/mail.h"
#include "protocol/json/silence_json.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/time_text.h"
#include "state/findings/owners.h"
#include "state/repair/drains.h"
#include "tests/unit/testing.h"

enum {
	T = 1800000000
};

struct site {
	struct findings *findings;
	GPtrArray *silences;
	GHashTable *drains;
	struct alert_policy *policy;
	struct alert_policy *mail; /* may be NULL */
	struct alert_settings settings;
	GString *told;
	json_t *journal; /* id -> finding */
	int64_t now;
};

static struct moment moment_of(const struct site *site)
{
	return (struct moment){.wall_ms = site->now * 1000, .steady_ms = (site->now - T) * 1000};
}

static void store(void *context, const struct finding *finding)
{
	g_autofree char *key = g_strdup_printf("%d", (int)finding->id);

	json_object_set_new(((struct site *)context)->journal, key, finding_to_json(finding));
}

static void on_change(void *context, const struct finding *finding, enum finding_change change)
{
	struct site *site = context;

	alert_policy_take_change(site->policy, finding->id, change, moment_of(site));
	if (site->mail)
		alert_policy_take_change(site->mail, finding->id, change, moment_of(site));
	store(site, finding);
}

static void tell_finding(void *context, const struct finding *finding, enum alert_event event)
{
	g_string_append_printf(((struct site *)context)->told, "%d %s; ", (int)finding->id,
			       alert_event_names[event]);
}

static void tell_incident(void *context, const struct incident_view *view, enum alert_event event)
{
	g_string_append_printf(((struct site *)context)->told, "incident %d of %u %s; ",
			       (int)view->id, view->findings->len, alert_event_names[event]);
}

static void recall_drains(void *context, const GPtrArray *drains)
{
	g_string_append_printf(((struct site *)context)->told, "%u drains; ", drains->len);
}

static void start_daemon(struct site *site, uint64_t first_id)
{
	site->findings = findings_create(first_id, on_change, site);
	site->policy = alert_policy_create(
		AUDIENCE_RECEIVERS, site->findings, site->silences,
		(struct alert_effects){site, tell_finding, tell_incident, recall_drains, store});
	alert_policy_take_settings(site->policy, site->settings);
}

static void stop_daemon(struct site *site)
{
	alert_policy_destroy(site->policy);
	g_clear_pointer(&site->mail, alert_policy_destroy);
	findings_destroy(site->findings);
}

static void crash_and_restart(struct site *site)
{
	const uint64_t next_id = site->findings->next_id;
	g_autoptr(json_t) silences = silences_to_json(site->silences);
	const char *key = NULL;
	json_t *stored = NULL;

	stop_daemon(site);
	g_ptr_array_set_size(site->silences, 0);
	start_daemon(site, next_id);
	json_object_foreach (site->journal, key, stored)
		findings_restore(site->findings, finding_from_json(stored));
	silences_from_json(silences, site->silences);
	alert_policy_take_restored(site->policy, moment_of(site));
}

static int create_site(void **state)
{
	struct site *site = g_new(struct site, 1);

	*site = (struct site){.silences = silences_create(),
			      .drains = drains_create(),
			      .told = g_string_new(NULL),
			      .journal = json_object(),
			      .now = T};
	start_daemon(site, 1);
	*state = site;
	return 0;
}

static int destroy_site(void **state)
{
	struct site *site = *state;

	stop_daemon(site);
	g_ptr_array_unref(site->silences);
	g_hash_table_unref(site->drains);
	g_string_free(site->told, TRUE);
	json_decref(site->journal);
	g_free(site);
	return 0;
}

#define site_test(test) cmocka_unit_test_setup_teardown(test, create_site, destroy_site)

static struct site *with(void **state, struct alert_settings settings)
{
	struct site *site = *state;

	site->settings = settings;
	alert_policy_take_settings(site->policy, settings);
	return site;
}

/* What is told until so many more seconds have passed. */
static char *told_within(struct site *site, int64_t seconds)
{
	for (; seconds > 0; seconds--) {
		site->now++;
		g_ptr_array_unref(silences_expire(site->silences, site->now));
		alert_policy_take_time(site->policy, site->drains, moment_of(site));
		if (site->mail)
			alert_policy_take_time(site->mail, site->drains, moment_of(site));
	}
	char *told = g_strdup(site->told->str);
	g_string_truncate(site->told, 0);
	return told;
}

#define assert_told(site, seconds, wanted) assert_text(told_within(site, seconds), wanted)

static void blame(struct finding *finding, uint32_t job)
{
	const struct fault fault = {.time = T, .cause = CAUSE_MISSED_RELEASE, .culprit = job};

	finding->cause = fault.cause;
	finding->culprit = job;
	job_ids_add(finding->candidates, job);
	g_array_append_val(finding->faults, fault);
}

/* A job of 0 leaves it undiagnosed. */
static struct finding *open_finding(struct site *site, enum finding_kind kind, const char *node,
				    const char *resource, uint32_t job)
{
	struct finding *finding = finding_create(kind, node, resource, NULL);

	finding->detail = g_strdup("something is wrong");
	if (job)
		blame(finding, job);
	findings_open(site->findings, finding, site->now);
	return finding;
}

static void close_finding(struct site *site, uint64_t id)
{
	findings_close(site->findings, findings_find_id(site->findings, id), "cured", site->now);
}

static struct silence *silence_of(uint64_t id, const char *hostlist)
{
	g_autoptr(GPtrArray) nodes = hostlist ? hostlist_expand(hostlist, NULL) : NULL;

	return silence_create(id, nodes);
}

static void silence(struct site *site, uint64_t id, const char *hostlist, int64_t seconds)
{
	struct silence *made = silence_of(id, hostlist);

	made->until = site->now + seconds;
	silences_add(site->silences, made);
}

static size_t firing(const struct site *site)
{
	g_autoptr(json_t) alerts =
		alerts_firing(site->findings, site->settings.per_incident, "lab");

	return json_array_size(alerts);
}

/* A second policy on the same findings, as the daemon has for MailTo. */
static void start_mail(struct site *site)
{
	site->mail = alert_policy_create(
		AUDIENCE_MAIL, site->findings, site->silences,
		(struct alert_effects){site, tell_finding, tell_incident, recall_drains, store});
	alert_policy_take_settings(site->mail, (struct alert_settings){.per_incident = true});
	alert_policy_take_restored(site->mail, moment_of(site));
}

static void mail_goes_by_incident_while_receivers_hear_of_each_finding(void **state)
{
	struct site *site = *state;

	silence(site, 0, "n9", 100);
	open_finding(site, FINDING_LEAK, "n9", "mem", 6);
	start_mail(site);
	open_finding(site, FINDING_LEAK, "n1", "mem", 7);
	open_finding(site, FINDING_LEAK, "n1", "cpu", 7);
	assert_told(site, 1, "2 opened; 3 opened; ");
	crash_and_restart(site);
	start_mail(site);
	assert_told(site, 30, "incident 2 of 2 opened; ");
	close_finding(site, 2);
	crash_and_restart(site);
	start_mail(site);
	assert_told(site, 30, "2 closed; ");
	close_finding(site, 3);
	assert_told(site, 30, "3 closed; incident 2 of 2 closed; ");
	/* It opened under a silence, before mail was turned on. */
	assert_told(site, 30, "1 opened; incident 1 of 1 opened; ");
	crash_and_restart(site);
	start_mail(site);
	assert_told(site, 60, "");
}

static void by_default_each_finding_is_told_at_once(void **state)
{
	struct site *site = *state;

	open_finding(site, FINDING_LEAK, "n1", "mem", 7);
	open_finding(site, FINDING_LEAK, "n1", "cpu", 7);
	close_finding(site, 1);
	assert_told(site, 0, "1 opened; 2 opened; 1 closed; ");
	assert_told(site, 100000, "");
}

static void an_incident_is_told_once_and_again_if_it_turns_critical(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	open_finding(site, FINDING_LEAK, "n1", "mem", 7);
	assert_told(site, 2, "");
	open_finding(site, FINDING_LEAK, "n1", "cpu", 7);
	assert_int_equal(firing(site), 0);
	crash_and_restart(site);
	assert_told(site, 3, "incident 1 of 2 opened; ");
	open_finding(site, FINDING_LEAK, "n2", "mem", 7);
	close_finding(site, 1);
	crash_and_restart(site);
	assert_told(site, 60, "");
	open_finding(site, FINDING_UNDERCOUNT, "n3", "mem", 7);
	assert_told(site, 3, "incident 1 of 4 escalated; ");
	open_finding(site, FINDING_UNDERCOUNT, "n4", "mem", 7);
	assert_told(site, 60, "");
	assert_int_equal(firing(site), 1);
	for (uint64_t id = 2; id <= 5; id++)
		close_finding(site, id);
	crash_and_restart(site);
	assert_told(site, 3, "incident 1 of 5 closed; ");
	crash_and_restart(site);
	assert_told(site, 60, "");
}

static void an_incident_waits_for_its_cause_but_not_for_long(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	open_finding(site, FINDING_UNDERCOUNT, "n1", "mem", 0);
	open_finding(site, FINDING_UNDERCOUNT, "n2", "mem", 0);
	open_finding(site, FINDING_UNDERCOUNT, "n3", "mem", 0);
	open_finding(site, FINDING_BLIND, NULL, NULL, 0);
	assert_told(site, 0, "4 opened; ");
	assert_told(site, 8, "");
	for (uint64_t id = 1; id <= 2; id++) {
		blame(findings_find_id(site->findings, id), 7);
		findings_updated(site->findings, findings_find_id(site->findings, id));
	}
	assert_told(site, 1, "incident 1 of 2 opened; ");
	assert_told(site, 6, "incident 3 of 1 opened; ");
}

static void an_incident_that_is_over_before_its_alert_is_still_told(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	open_finding(site, FINDING_UNDERCOUNT, "n1", "mem", 7);
	close_finding(site, 1);
	assert_told(site, 3, "incident 1 of 1 opened; incident 1 of 1 closed; ");
}

static void changing_the_setting_loses_no_alert(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	open_finding(site, FINDING_LEAK, "n1", "mem", 7);
	with(state, (struct alert_settings){0});
	assert_told(site, 1, "1 opened; ");
	with(state, (struct alert_settings){.per_incident = true});
	close_finding(site, 1);
	assert_told(site, 3, "incident 1 of 1 closed; ");
}

static void a_silence_holds_alerts_back_until_it_ends(void **state)
{
	struct site *site = *state;

	open_finding(site, FINDING_LEAK, "n1", "mem", 7);
	open_finding(site, FINDING_LEAK, "n2", "mem", 8);
	assert_told(site, 0, "1 opened; 2 opened; ");
	silence(site, 1, NULL, 100);
	silence(site, 0, "n[2-3]", 200);
	open_finding(site, FINDING_LEAK, "n4", "mem", 7);
	open_finding(site, FINDING_LEAK, "n3", "mem", 9);
	open_finding(site, FINDING_LEAK, "n5", "mem", 10);
	assert_int_equal(firing(site), 3); /* what was firing goes on */
	close_finding(site, 2);
	close_finding(site, 4);
	assert_told(site, 0, "5 opened; ");
	crash_and_restart(site);
	assert_told(site, 99, "");
	assert_told(site, 1, "3 opened; ");
	assert_told(site, 99, "");
	assert_told(site, 1, "2 closed; ");
	assert_told(site, 1000, "");
}

static void an_incident_is_silent_only_where_all_its_news_is(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	silence(site, 0, "n1", 100);
	silence(site, 3, NULL, 100);
	open_finding(site, FINDING_LEAK, "n1", "mem", 7);
	assert_told(site, 30, "");
	open_finding(site, FINDING_LEAK, "n2", "mem", 7);
	open_finding(site, FINDING_BLIND, NULL, NULL, 0);
	assert_told(site, 3, "3 opened; incident 1 of 2 opened; ");
	close_finding(site, 2);
	assert_told(site, 200, "");
	close_finding(site, 1);
	assert_told(site, 3, "incident 1 of 2 closed; ");
}

static char *listed(const GPtrArray *silences)
{
	g_autoptr(json_t) list = silences_to_json(silences);
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(list); i++)
		g_string_append_printf(
			text, "%s %d; ", json_get_text(json_array_get(list, i), "nodes"),
			(int)(json_get_number(json_array_get(list, i), "until") - T));
	return g_string_free(text, FALSE);
}

static void the_latest_word_on_a_node_counts(void **state)
{
	struct site *site = *state;
	struct silence *target = silence_of(0, "n[2,6,9]");
	struct silence *stored = silence_of(0, "n[5,7]");

	silence(site, 0, "n[1-4]", 100);
	silence(site, 0, "n[4-6]", 10);
	g_autoptr(GPtrArray) lifted = silences_lift(site->silences, target);
	assert_text(listed(lifted), "n2 100; n6 10; ");
	stored->until = T + 50;
	silences_restore(site->silences, stored);
	assert_text(listed(site->silences), "n[1,3] 100; n[4-5] 10; n7 50; ");
	silence_free(target);
}

static bool repair_is_told(struct site *site, enum repair_outcome outcome, uint64_t id)
{
	g_autoptr(GArray) ids = g_array_append_val(finding_ids_create(), id);
	const struct repair_news news = {.action = ACTION_DRAIN,
					 .outcome = outcome,
					 .node = findings_find_id(site->findings, id)->node,
					 .findings = ids};

	return alert_policy_take_repair(site->policy, &news, moment_of(site));
}

static void a_step_of_repair_is_told_once_for_an_incident(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	open_finding(site, FINDING_UNDERCOUNT, "n1", "mem", 7);
	open_finding(site, FINDING_UNDERCOUNT, "n2", "mem", 7);
	assert_false(repair_is_told(site, REPAIR_WITHHELD, 1));
	assert_told(site, 0, "");
	assert_true(repair_is_told(site, REPAIR_DONE, 1));
	assert_told(site, 0, "incident 1 of 2 opened; ");
	assert_false(repair_is_told(site, REPAIR_DONE, 2));
	assert_true(repair_is_told(site, REPAIR_FAILED, 2));
	close_finding(site, 1);
	assert_true(repair_is_told(site, REPAIR_WITHHELD, 1));
	with(state, (struct alert_settings){0});
	assert_true(repair_is_told(site, REPAIR_DONE, 2));
	silence(site, 1, NULL, 10);
	assert_false(repair_is_told(site, REPAIR_DONE, 2));
}

static void drains_and_neglected_critical_findings_are_recalled(void **state)
{
	struct site *site = with(state, (struct alert_settings){.reminder_seconds = 3600});

	open_finding(site, FINDING_UNDERCOUNT, "n1", "mem", 7);
	open_finding(site, FINDING_LEAK, "n2", "mem", 8);
	open_finding(site, FINDING_UNDERCOUNT, "n3", "mem", 9);
	silence(site, 3, NULL, 7300);
	drains_add(site->drains, "n1", "", 1)->reason_time = T + 600;
	drains_add(site->drains, "n3", "", 3)->reason_time = T + 600;
	assert_told(site, 3599, "1 opened; 2 opened; 3 opened; ");
	assert_told(site, 61, "incident 1 of 1 reminder; ");
	crash_and_restart(site);
	assert_told(site, 700, "1 drains; ");
	findings_find_id(site->findings, 1)->acknowledged_at = site->now;
	assert_told(site, 3600, "2 drains; ");
	g_hash_table_remove_all(site->drains);
	assert_told(site, 3600, "incident 3 of 1 reminder; ");
}

static void open_usage(struct site *site, const char *scope, const char *subject, const char *user,
		       const char *limit)
{
	struct finding *finding = finding_create_for_counter(
		FINDING_USAGE_LEAK, (struct counter_key){g_intern_string(scope), subject, "cpu"});

	finding->usage->user = user;
	finding->usage->account = strstr(subject, "physics") ? "physics" : NULL;
	finding->usage->parent = finding->usage->account;
	finding->counter.has_amounts = true;
	finding->counter.controller = 4;
	finding->usage->limit = limit;
	finding->detail = g_strconcat("too much for ", subject, NULL);
	finding_note(finding, T, "%s goes wrong", subject);
	job_ids_add(finding->usage->waiting, 9);
	g_ptr_array_add(finding->usage->waiting_users, "alice");
	finding_set_owner(finding,
			  (struct job_owner){9, g_strdup("5_4"), "alice", "physics", "main"});
	blame(finding, 7);
	findings_open(site->findings, finding, T);
}

static void info_is_told_only_once_a_limit_makes_it_a_warning(void **state)
{
	struct site *site = *state;

	open_usage(site, "association", "physics/alice", "alice", NULL);
	open_usage(site, "association", "physics", NULL, NULL);
	crash_and_restart(site);
	assert_told(site, 60, "");
	findings_close(site->findings, findings_find_id(site->findings, 1), "cured", site->now);
	struct finding *limited = findings_find_id(site->findings, 2);
	limited->usage->limit = "GrpTRES";
	assert_told(site, 1, "2 opened; ");
	/* Receivers that have heard of it must hear of its end, whatever it is by then. */
	limited->usage->limit = NULL;
	findings_close(site->findings, limited, "cured", site->now);
	assert_told(site, 1, "2 closed; ");
}

static void info_keeps_no_incident_open_for_receivers(void **state)
{
	struct site *site = with(state, (struct alert_settings){.per_incident = true});

	open_usage(site, "association", "physics/alice", "alice", NULL);
	open_usage(site, "association", "physics", NULL, "GrpTRES");
	assert_told(site, 10, "incident 1 of 1 opened; ");
	findings_close(site->findings, findings_find_id(site->findings, 2), "cured", site->now);
	assert_told(site, 10, "incident 1 of 1 closed; ");
	g_autoptr(json_t) firing = alerts_firing(site->findings, true, "lab");
	assert_int_equal(json_array_size(firing), 0);
}

static void names_are_hidden_everywhere_or_nowhere(void **state)
{
	struct site *site = *state;

	open_usage(site, "association", "physics/alice", "alice", "GrpTRES");
	open_usage(site, "association", "physics", NULL, "GrpTRES");
	open_usage(site, "qos", "normal/user=alice", "alice", "GrpTRES");
	open_usage(site, "qos", "normal/account=physics", NULL, "GrpTRES");
	open_usage(site, "qos", "normal", NULL, "GrpTRES");
	g_auto(incident_view) view = incident_view_of(site->findings, 1);
	g_autoptr(json_t) alerts = alerts_firing(site->findings, false, "lab");
	json_array_append_new(alerts, alert_for_incident(&view, ALERT_OPENED, "lab"));
	g_autofree char *mail = mail_compose(json_array_get(alerts, 5), "root", NULL);
	assert_non_null(strstr(mail, "\nWaiting:   job 5_4 (alice, physics)\n"));

	for (size_t i = 0; i < json_array_size(alerts); i++)
		alert_hide_names(json_array_get(alerts, i));
	g_autofree char *text = json_line(alerts);
	assert_null(strstr(text, "alice"));
	assert_null(strstr(text, "physics"));
	assert_non_null(strstr(text, "5_4"));
	assert_string_equal(json_get_text(json_array_get(alerts, 1), "subject"),
			    "association of finding 2");
	assert_string_equal(json_get_text(json_array_get(alerts, 4), "subject"), "normal");
}

static void fill_texts(json_t *alert, const char *text)
{
	GQueue pending = G_QUEUE_INIT;
	const char *key = NULL;
	json_t *member = NULL;

	for (json_t *value = alert; value; value = g_queue_pop_head(&pending)) {
		for (size_t i = 0; i < json_array_size(value); i++)
			g_queue_push_tail(&pending, json_array_get(value, i));
		json_object_foreach (value, key, member) {
			if (json_is_string(member) && strcmp(key, "state") != 0)
				json_string_set(member, text);
			g_queue_push_tail(&pending, member);
		}
	}
}

static void no_text_of_an_alert_adds_a_header_or_breaks_a_line(void **state)
{
	struct site *site = *state;
	g_autofree char *plain = g_strnfill(5000, 'x');
	g_autofree char *accented = g_strjoinv("\xc3\xa9", (char *[3]){plain + 4601, plain});
	const char *const texts[] = {"x\nBcc: eve@example.org\n\n.\n",
				     "x\r\nBcc: eve\r",
				     " \t",
				     "=?utf-8?q?x=0ABcc:_eve?=",
				     "\u2028Bcc: eve\x1b[2J",
				     plain,
				     accented};

	open_usage(site, "association", "physics/alice", "alice", "GrpTRES");
	g_auto(incident_view) view = incident_view_of(site->findings, 1);
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		g_autoptr(json_t) alert = alert_for_incident(&view, ALERT_OPENED, "lab");
		fill_texts(alert, texts[i]);
		g_autofree char *mail = mail_compose(alert, "a@example.org,b", "slurm");
		g_auto(GStrv) lines = g_strsplit(mail, "\n", -1);
		g_autoptr(GString) fields = g_string_new(NULL);
		for (size_t k = 0; *lines[k]; k++) {
			assert_true(g_str_is_ascii(lines[k]) && !strstr(lines[k], "=?"));
			g_string_append_len(fields, lines[k], (gssize)strcspn(lines[k], " "));
		}
		assert_string_equal(fields->str,
				    "From:To:Subject:References:Auto-Submitted:"
				    "MIME-Version:Content-Type:Content-Transfer-Encoding:");
		for (size_t k = 0; lines[k]; k++)
			assert_true(strlen(lines[k]) < 998 && g_utf8_validate(lines[k], -1, NULL));
		assert_null(strpbrk(mail, "\r\x1b"));
	}
}

static void addresses_and_lengths_of_time_are_checked(void **state UNUSED)
{
	static const char *const bad_addresses[] = {"",         "a,",   "-oQ/tmp",   "a b",
						    "a\nBcc:b", "|cat", "/tmp/file", "a,-t"};
	static const char *const bad_lengths[] = {"", "30", "h", "-2h", "1.5h", "2hoursx", "1:00"};
	int64_t seconds = 0;

	assert_true(mail_addresses_are_usable("root,hpc+alerts@example.org"));
	for (size_t i = 0; i < G_N_ELEMENTS(bad_addresses); i++)
		assert_false(mail_addresses_are_usable(bad_addresses[i]));
	assert_true(duration_text_parse("90Min", &seconds, NULL));
	assert_int_equal(seconds, 5400);
	for (size_t i = 0; i < G_N_ELEMENTS(bad_lengths); i++)
		assert_false(duration_text_parse(bad_lengths[i], &seconds, NULL));

	int64_t today = 0;
	assert_true(time_text_parse("today", T, &today, NULL));
	assert_true(time_text_parse("Yesterday", T, &seconds, NULL));
	assert_int_equal(today - seconds, 86400);
	assert_in_range(T - today, 0, 86399);
	g_autofree char *midnight = time_text_format(today);
	assert_true(g_str_has_suffix(midnight, "T00:00:00"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		site_test(mail_goes_by_incident_while_receivers_hear_of_each_finding),
		site_test(by_default_each_finding_is_told_at_once),
		site_test(an_incident_is_told_once_and_again_if_it_turns_critical),
		site_test(an_incident_waits_for_its_cause_but_not_for_long),
		site_test(an_incident_that_is_over_before_its_alert_is_still_told),
		site_test(changing_the_setting_loses_no_alert),
		site_test(a_silence_holds_alerts_back_until_it_ends),
		site_test(an_incident_is_silent_only_where_all_its_news_is),
		site_test(the_latest_word_on_a_node_counts),
		site_test(a_step_of_repair_is_told_once_for_an_incident),
		site_test(drains_and_neglected_critical_findings_are_recalled),
		site_test(info_is_told_only_once_a_limit_makes_it_a_warning),
		site_test(info_keeps_no_incident_open_for_receivers),
		site_test(names_are_hidden_everywhere_or_nowhere),
		site_test(no_text_of_an_alert_adds_a_header_or_breaks_a_line),
		cmocka_unit_test(addresses_and_lengths_of_time_are_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
