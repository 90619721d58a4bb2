#include "auditor/cli/frame/page.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "auditor/cli/frame/output.h"
#include "protocol/report/report.h"
#include "state/base/error.h"

static bool write_page(const struct invocation *invocation, const char *page, GError **error)
{
	const char *path = invocation->options.output;

	if (strcmp(path, "-") == 0)
		return fputs(page, stdout) >= 0 ||
		       fail(error, "standard output: %s", g_strerror(errno));
	FILE *file = fopen(path, "we");
	const bool written = file && fputs(page, file) >= 0;
	if (!file || fclose(file) != 0 || !written)
		return fail(error, "%s: %s", path, g_strerror(errno));

	g_autoptr(json_t) result = json_pack("{so}", "output", json_text(path));
	if (invocation->options.json)
		print_json(invocation, result);
	else if (!invocation->options.quiet)
		print_line("Wrote %s", path);
	return true;
}

enum outcome page_write(const struct invocation *invocation, const json_t *report)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *page = report_html(report);

	return write_page(invocation, page, &error)
		       ? OUTCOME_OK
		       : complain(invocation, OUTCOME_FAILED, "%s", error->message);
}
