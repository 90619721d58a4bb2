#include "protocol/text/json_fields.h"

#include "state/base/error.h"

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();
	json_t *string = json_string(text);
	if (string)
		return string;
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	return json_string(valid);
}

void json_set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_text(text));
}

void json_set_number(json_t *object, const char *key, int64_t number)
{
	json_object_set_new(object, key, json_integer(number));
}

void json_set_amount(json_t *object, const char *key, uint64_t amount)
{
	json_set_number(object, key, (int64_t)MIN(amount, (uint64_t)INT64_MAX));
}

void json_set_flag(json_t *object, const char *key, bool flag)
{
	json_object_set_new(object, key, json_boolean(flag));
}

void json_set_nonzero(json_t *object, const char *key, int64_t number)
{
	json_object_set_new(object, key, number ? json_integer(number) : json_null());
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

int64_t json_get_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

uint64_t json_get_amount(const json_t *object, const char *key)
{
	const int64_t number = json_get_number(object, key);

	return number < 0 ? 0 : (uint64_t)number;
}

uint32_t json_get_u32(const json_t *object, const char *key)
{
	const uint64_t amount = json_get_amount(object, key);

	return amount > UINT32_MAX ? 0 : (uint32_t)amount;
}

bool json_get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static int append_bytes(const char *bytes, size_t size, void *text)
{
	g_string_append_len(text, bytes, (gssize)size);
	return 0;
}

char *json_line(const json_t *value)
{
	GString *text = g_string_new(NULL);

	json_dump_callback(value, append_bytes, text, JSON_COMPACT | JSON_ENCODE_ANY);
	return g_string_free(text, FALSE);
}

json_t *json_parse_object(const char *text, GError **error)
{
	json_error_t problem;
	json_t *value = json_loads(text, JSON_REJECT_DUPLICATES, &problem);

	if (json_is_object(value))
		return value;
	fail(error, "not a JSON object: %s", value ? "it is an array" : problem.text);
	json_decref(value);
	return NULL;
}

json_t *json_parse_objects(const GPtrArray *texts)
{
	json_t *documents = json_array();

	FOR_EACH_POINTER (const char, text, texts)
		if (text)
			json_array_append_new(documents, json_parse_object(text, NULL));
	return documents;
}

const json_t *json_get_path(const json_t *object, const char *path)
{
	g_auto(GStrv) keys = g_strsplit(path, ".", -1);

	for (size_t i = 0; keys[i]; i++)
		object = json_object_get(object, keys[i]);
	return object;
}
