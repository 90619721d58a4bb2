/* Takes findings of every kind through every form in which a user or a program sees them, and
 * compares the result with tests/cases/goldens/KIND.txt.
 *
 * After a change that is meant to show, run this with SLEDGER_GOLDENS=write and read the diff. */
#include <unistd.h>

#include "auditor/cli/frame/records.h"
#include "protocol/export/alert_names.h"
#include "protocol/export/alertmanager.h"
#include "protocol/export/incident_alert.h"
#include "protocol/export/mail.h"
#include "protocol/export/metrics.h"
#include "protocol/json/repair_json.h"
#include "protocol/report/report.h"
#include "tests/unit/testing.h"

#define FOLDER "cases/goldens/"

/* Frees `text`. */
static void add_form(GString *forms, const char *name, char *text)
{
	g_string_append_printf(forms, "--- %s\n%s\n", name, g_strchomp(text));
	g_free(text);
}

static char *printed_records(const struct finding *finding)
{
	static const struct invocation invocation = {.options = {.details = true}};
	g_autoptr(json_t) answer = json_pack("{s[o]}", "findings", finding_to_json(finding));
	g_autofree char *path = NULL;
	const int file = g_file_open_tmp(NULL, &path, NULL);
	const int output = dup(STDOUT_FILENO);
	char *text = NULL;

	assert_int_equal(fflush(stdout), 0);
	dup2(file, STDOUT_FILENO);
	print_findings(&invocation, answer);
	assert_int_equal(fflush(stdout), 0);
	dup2(output, STDOUT_FILENO);
	close(output);
	close(file);
	assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_unlink(path);
	return text;
}

/* Without the lines that are the same for every finding. */
static char *metrics_that_are_not_zero(const struct audit *audit)
{
	g_autoptr(json_t) stats = json_object();
	g_autofree char *page = metrics_render(audit, stats, "lab");
	g_autoptr(GRegex) dull =
		g_regex_new("^(#.*|.* 0|sledger_info.*)\n", G_REGEX_MULTILINE, 0, NULL);

	return g_regex_replace_literal(dull, page, -1, 0, "", 0, NULL);
}

/* Without the lines that differ from one run to the next. */
static char *mail_of(const json_t *alert)
{
	g_autofree char *mail = mail_compose(alert, "admins@example.org", NULL);
	g_autoptr(GRegex) varying =
		g_regex_new("^(Date|Message-ID):.*\n", G_REGEX_MULTILINE, 0, NULL);

	return g_regex_replace_literal(varying, mail, -1, 0, "", 0, NULL);
}

static void add_alerts(GString *forms, const struct audit *audit, const struct finding *finding)
{
	g_auto(incident_view) incident = incident_view_of(audit_findings(audit), finding->incident);
	g_autoptr(json_t) alert = alert_create(finding, "opened", "lab");
	g_autoptr(json_t) alerts = json_pack("[O]", alert);
	struct alertmanager_memory memory;

	add_form(forms, "headline", incident_headline(&incident));
	add_form(forms, "syslog", alert_line(alert));
	alert_add_runbook(alert, "runbook.md");
	add_form(forms, "mail", mail_of(alert));
	alert_hide_names(alert);
	add_form(forms, "alert without names", json_line(alert));
	alertmanager_memory_init(&memory);
	g_autoptr(json_t) post = alertmanager_post(&memory, alerts, NULL,
						   (struct moment){finding->last_seen * 1000, 0});
	alertmanager_memory_clear(&memory);
	add_form(forms, "Alertmanager", json_line(post));
}

static void add_explanations(GString *forms, const struct finding *finding)
{
	g_autoptr(json_t) explained = explanation_to_json(finding, NULL, NULL);
	g_autoptr(json_t) report = report_of_finding(explained, NULL, NULL, NULL);
	g_autofree char *page = report_html(report);

	add_form(forms, "explanation", json_line(json_object_get(explained, "explanation")));
	*strstr(page, "<footer>") = '\0'; /* which names the release */
	add_form(forms, "report", g_strdup(strstr(page, "</style>")));
}

static void add_all_forms(GString *forms, struct finding *finding)
{
	struct audit *audit = audit_create((struct planner_settings){.interval_ms = 1000}, 1,
					   (struct audit_listener){0});

	audit_restore_finding(audit, finding);
	g_autoptr(json_t) object = finding_to_json(finding);
	g_string_append_printf(forms, "=== finding %" G_GUINT64_FORMAT "\n", finding->id);
	add_form(forms, "JSON", json_line(object));
	add_form(forms, "records", printed_records(finding));
	add_form(forms, "metrics", metrics_that_are_not_zero(audit));
	add_alerts(forms, audit, finding);
	add_explanations(forms, finding);
	audit_destroy(audit);
}

static char *forms_of_kind(enum finding_kind kind)
{
	g_autofree char *stored = NULL;
	GString *forms = g_string_new(NULL);

	assert_true(g_file_get_contents(FOLDER "findings.jsonl", &stored, NULL, NULL));
	g_auto(GStrv) lines = g_strsplit(g_strchomp(stored), "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autoptr(json_t) object = json_parse_object(*line, NULL);
		struct finding *finding = finding_from_json(object);
		assert_non_null(finding);
		if (finding->kind == kind)
			add_all_forms(forms, finding);
		else
			finding_destroy(finding);
	}
	return g_string_free(forms, FALSE);
}

static void every_kind_looks_as_it_did_in_every_form(void **state UNUSED)
{
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		g_autofree char *path = g_strconcat(FOLDER, finding_kinds[kind].name, ".txt", NULL);
		g_autofree char *forms = forms_of_kind(kind);
		g_autofree char *golden = NULL;
		if (!*forms)
			fail_msg("findings.jsonl has no finding for %s", path);
		if (g_strcmp0(g_getenv("SLEDGER_GOLDENS"), "write") == 0)
			assert_true(g_file_set_contents(path, forms, -1, NULL));
		assert_true(g_file_get_contents(path, &golden, NULL, NULL));
		if (!g_str_equal(forms, golden))
			fail_msg("%s differs; to see how, run with SLEDGER_GOLDENS=write", path);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_looks_as_it_did_in_every_form),
	};

	g_setenv("TZ", "UTC", TRUE);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
