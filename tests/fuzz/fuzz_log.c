/* Old logs, from the bytes of a file to the report's page. */
#include "protocol/json/incident_json.h"
#include "protocol/report/report.h"
#include "protocol/text/log_scanner.h"
#include "tests/fuzz/fuzzing.h"

static void render(const struct scan_incident *incident, const struct log_history *history)
{
	g_autoptr(GPtrArray) findings = scan_incident_findings(incident, 1);
	g_autoptr(json_t) report = report_of_incident(incident, history);

	if (incident->id % 2 == 0)
		report_anonymize(report);
	g_autofree char *page = report_html(report);
	if (!findings->len || !g_utf8_validate(page, -1, NULL) || strstr(page, "<script") ||
	    strchr(page, '\x1b'))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(text_file) file =
		names_many_hosts(data, size) ? NULL : text_file_from_bytes(data, size, NULL);

	if (!file)
		return 0;
	struct log_history *history = log_history_create(0, 0);
	log_scan(file, 2000000000, history);
	log_history_finish(history);
	GPtrArray *incidents = scan_incidents_find(history, NULL, hostlist_names_any);
	for (guint i = 0; i < MIN(incidents->len, 2); i++)
		render(incidents->pdata[i], history);
	g_ptr_array_unref(incidents);
	log_history_destroy(history);
	return 0;
}
