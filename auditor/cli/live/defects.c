/* sledger defects: what can go wrong on this Slurm or another. */
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/live/live_audit.h"
#include "protocol/json/defect_json.h"
#include "state/base/version.h"

static void print_defect(const struct invocation *invocation, const json_t *view)
{
	static const char *const layouts[] = {
		"Defect=name Cause=cause Triggers=triggers SeenByPreflight=foreseen",
		"Releases=releases", "Description=description", "Steps=steps", "Advice=advice"};
	struct record record = record_begin(invocation);

	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
		record_line(&record, view, layouts[i]);
	record_end(&record);
}

static void print_catalogue(const struct invocation *invocation, const char *version_name)
{
	const uint32_t version = version_number(version_name);
	g_autoptr(json_t) views = json_array();

	for (const struct defect *const *defect = catalogue; *defect; defect++)
		if (!version || defect_applies(*defect, version))
			json_array_append_new(views, defect_view(*defect, version));
	if (invocation->options.json) {
		g_autoptr(json_t) result = json_pack("{so sO}", "slurm_version",
						     json_text(version_name), "defects", views);
		print_json(invocation, result);
		return;
	}
	if (!invocation->options.quiet)
		print_line("%zu known bugs in %s%s. Triggers are the events that set a bug off.",
			   json_array_size(views), version ? "Slurm " : "all releases",
			   version ? version_name : "");
	FOR_EACH_JSON (view, views)
		print_defect(invocation, view);
}

enum outcome command_defects(const struct invocation *invocation)
{
	const char *release = invocation->words[0];
	g_autoptr(GError) error = NULL;

	if (release && !version_number(release))
		return complain(
			invocation, OUTCOME_FAILED,
			"'%.60s' is not a release of Slurm; give one such as 24.11 or 22.05.8",
			release);
	g_autofree char *running = release || invocation->options.all
					   ? NULL
					   : live_version(invocation->config, &error);
	if (error)
		return complain(invocation, OUTCOME_FAILED, "%s; name a release, or give --all",
				error->message);
	print_catalogue(invocation, release ? release : running);
	return OUTCOME_OK;
}
