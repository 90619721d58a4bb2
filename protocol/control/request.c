#include "protocol/control/request.h"

#include <string.h>

#include "protocol/control/seal.h"
#include "protocol/text/hostlist.h"

json_t *request_read_seal(const char *line, json_t **seal)
{
	g_autoptr(GError) error = NULL;

	*seal = json_parse_object(line, &error);
	const char *nonce = json_get_text(*seal, "nonce");
	if (!*seal)
		return control_error("bad_request", "the seal is %s", error->message);
	if (json_get_number(*seal, "version") != CONTROL_VERSION)
		return control_error("bad_version", "this sledgerd speaks protocol version %d",
				     CONTROL_VERSION);
	if (json_get_text(*seal, "credential") && (!nonce || strlen(nonce) > CONTROL_NONCE_LIMIT))
		return control_error("bad_request",
				     "a credential needs a nonce of at most %d bytes",
				     CONTROL_NONCE_LIMIT);
	return NULL;
}

/* A field of the wrong type must not pass for one that is absent. */
static const char *mistyped_field(const json_t *body)
{
	static const struct {
		const char *key;
		json_type type;
	} fields[] = {{"nodes", JSON_STRING},    {"note", JSON_STRING},     {"id", JSON_INTEGER},
		      {"job", JSON_INTEGER},     {"since", JSON_INTEGER},   {"limit", JSON_INTEGER},
		      {"minutes", JSON_INTEGER}, {"digest", JSON_STRING},   {"until", JSON_INTEGER},
		      {"severity", JSON_STRING}, {"kind", JSON_STRING},     {"name", JSON_STRING},
		      {"user", JSON_STRING},     {"slurm_id", JSON_STRING}, {"record", JSON_OBJECT},
		      {"seconds", JSON_INTEGER}};

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
		const json_t *value = json_object_get(body, fields[i].key);
		if (value &&
		    (json_typeof(value) != fields[i].type || json_integer_value(value) < 0))
			return fields[i].key;
	}
	return NULL;
}

json_t *request_read_fields(const char *line, struct request *request)
{
	g_autoptr(GError) error = NULL;

	*request = (struct request){.body = json_parse_object(line, &error)};
	if (!request->body)
		return control_error("bad_request", "the request is %s", error->message);
	if (mistyped_field(request->body))
		return control_error("bad_request", "\"%s\" has the wrong type",
				     mistyped_field(request->body));

	request->command = json_get_text(request->body, "command");
	return NULL;
}

json_t *request_read_body(const char *line, struct request *request)
{
	g_autoptr(GError) error = NULL;
	json_t *refusal = request_read_fields(line, request);

	if (refusal)
		return refusal;
	const char *hostlist = json_get_text(request->body, "nodes");
	request->nodes =
		hostlist ? hostlist_expand_at_most(hostlist, REQUEST_NODE_LIMIT, &error) : NULL;
	if (!error)
		return NULL;
	return control_error(strstr(error->message, "more than") ? "too_large" : "bad_request",
			     "%s", error->message);
}

void request_clear(struct request *request)
{
	json_decref(request->body);
	g_clear_pointer(&request->nodes, g_ptr_array_unref);
}
