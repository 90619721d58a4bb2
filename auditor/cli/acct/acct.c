/* sledger acct: which accounting records are false. */
#include "auditor/cli/acct/acct_print.h"
#include "auditor/cli/acct/acct_review.h"
#include "auditor/cli/frame/commands.h"

enum outcome command_acct(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct acct_printer printer;
	struct acct_judge judged;

	acct_printer_begin(&printer, invocation);
	acct_review(invocation->config, &invocation->options,
		    &(struct acct_reviewer){&printer, acct_printer_take, acct_printer_end_run},
		    &judged, &error);
	return acct_printer_end(&printer, &judged, error ? error->message : NULL);
}
