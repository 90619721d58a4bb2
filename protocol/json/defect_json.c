#include "protocol/json/defect_json.h"

json_t *rebuild_kinds_to_json(uint32_t kinds)
{
	json_t *names = json_array();

	for (enum rebuild_kind kind = 0; kind < REBUILD_KINDS; kind++)
		if (kind != REBUILD_OTHER && rebuild_kinds_have(kinds, kind))
			json_array_append_new(names, json_string(rebuild_kind_names[kind]));
	return names;
}

json_t *defect_view(const struct defect *defect, uint32_t version)
{
	g_autofree char *releases = defect_releases(defect);
	g_autofree char *fixed_in = defect_fixed_in(defect);
	json_t *view = json_object();

	json_set_text(view, "name", defect->name);
	json_set_text(view, "scan_name", defect->scan_name);
	json_set_text(view, "releases", releases);
	json_set_text(view, "fixed_in", fixed_in);
	json_set_text(view, "cause", cause_names[defect->cause]);
	/* One below 0 is the highest of all. */
	json_object_set_new(view, "triggers",
			    rebuild_kinds_to_json(defect_triggers(
				    defect, version ? version : defect->fixed_version - 1)));
	json_set_flag(view, "foreseen",
		      defect->foresee || defect->foresee_usage || defect->edited_key);
	json_set_flag(view, "of_usage", defect->recognise_usage != NULL);
	json_set_text(view, "description", defect->description);
	json_set_text(view, "steps", defect->steps);
	json_set_text(view, "advice", defect->advice);
	return view;
}
