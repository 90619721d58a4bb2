// NOLINTBEGIN(misc-no-recursion): as deep as the tables are nested, whatever the JSON is
#include "protocol/json/field_json.h"

#include "state/base/job_ids.h"
#include "state/base/names.h"
#include "state/base/shared_text.h"
#include "state/observation/observation.h"

json_t *job_ids_to_json(const GArray *ids)
{
	json_t *array = json_array();

	FOR_EACH_JOB_ID (id, ids)
		json_array_append_new(array, json_integer(id));
	return array;
}

json_t *finding_ids_to_json(const GArray *ids)
{
	json_t *array = json_array();

	FOR_EACH_STRUCT (const uint64_t, id, ids)
		json_array_append_new(array, json_integer((json_int_t)*id));
	return array;
}

json_t *names_to_json(const GPtrArray *names)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const char, name, names)
		json_array_append_new(array, json_text(name));
	return array;
}

static json_t *amounts_to_json(const struct amounts *amounts)
{
	json_t *object = json_object();

	for (uint32_t i = 0; i < amounts_length(amounts); i++)
		json_set_amount(object, amounts->items[i].resource, amounts->items[i].most);
	return object;
}

static json_t *indexes_to_json(const struct index_set *indexes)
{
	g_autofree char *text = index_set_format(indexes);

	return json_string(text);
}

static json_t *items_to_json(const void *items, size_t count, size_t size,
			     const struct field *table)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, fields_to_json((const char *)items + i * size, table));
	return array;
}

static bool is_empty(const struct field *field, const void *member)
{
	switch (field->type) {
	case FIELD_FLAG:
		return !*(const bool *)member;
	case FIELD_U32:
	case FIELD_ENUM:
		return !*(const uint32_t *)member;
	case FIELD_U64:
	case FIELD_AMOUNT:
	case FIELD_NUMBER:
		return !*(const int64_t *)member;
	case FIELD_TEXT:
	case FIELD_NAME:
	case FIELD_SHARED_TEXT:
	case FIELD_AMOUNTS:
		return !*(const void *const *)member;
	case FIELD_INDEXES:
		return index_set_is_empty(member);
	case FIELD_GRES:
		return !((const struct gres_list *)member)->length;
	case FIELD_JOB_IDS:
	case FIELD_FINDING_IDS:
	case FIELD_LIST:
		return !(*(GArray *const *)member)->len;
	case FIELD_NAME_LIST:
		return !(*(GPtrArray *const *)member)->len;
	default:
		return false;
	}
}

static json_t *member_to_json(const struct field *field, const void *member)
{
	const struct gres_list *gres = member;
	GArray *const *array = member;

	switch (field->type) {
	case FIELD_FLAG:
		return json_boolean(*(const bool *)member);
	case FIELD_U32:
		return json_integer(*(const uint32_t *)member);
	case FIELD_U64:
	case FIELD_NUMBER:
		return json_integer(*(const int64_t *)member);
	case FIELD_AMOUNT:
		return json_integer(
			(json_int_t)MIN(*(const uint64_t *)member, (uint64_t)INT64_MAX));
	case FIELD_ENUM:
		return json_string(field->names[*(const uint32_t *)member]);
	case FIELD_TEXT:
	case FIELD_NAME:
	case FIELD_SHARED_TEXT:
		return json_text(*(const char *const *)member);
	case FIELD_AMOUNTS:
		return amounts_to_json(*(const struct amounts *const *)member);
	case FIELD_INDEXES:
		return indexes_to_json(member);
	case FIELD_GRES:
		return items_to_json(gres->items, gres->length, sizeof *gres->items, gres_fields);
	case FIELD_JOB_IDS:
		return job_ids_to_json(*array);
	case FIELD_FINDING_IDS:
		return finding_ids_to_json(*array);
	case FIELD_NAME_LIST:
		return names_to_json(*(GPtrArray *const *)member);
	case FIELD_LIST:
		return items_to_json((*array)->data, (*array)->len, field->item_size, field->table);
	default:
		return json_null();
	}
}

static bool is_part(const struct field *field)
{
	return field->type == FIELD_PART || field->type == FIELD_PART_POINTER;
}

static bool is_in_json(const struct field *field, const void *owner)
{
	return field->type != FIELD_BY_HAND && !field->unstored && field_exists(field, owner) &&
	       (!field->written || field->written(owner));
}

static void set_fields(json_t *object, const void *owner, const struct field *table)
{
	FOR_EACH_FIELD(field, table)
	{
		if (!is_in_json(field, owner))
			continue;
		const void *member = field_member(field, owner);
		if (is_part(field))
			set_fields(object, member, field->table);
		else if (field->empty == EMPTY_WRITTEN || !is_empty(field, member))
			json_object_set_new_nocheck(object, field->key,
						    member_to_json(field, member));
		else if (field->empty == EMPTY_AS_NULL)
			json_object_set_new_nocheck(object, field->key, json_null());
	}
}

json_t *fields_to_json(const void *owner, const struct field *table)
{
	json_t *object = json_object();

	set_fields(object, owner, table);
	return object;
}

static const struct amounts *amounts_from_json(const json_t *object)
{
	g_autoptr(GArray) draft = amounts_draft();
	const char *resource = NULL;
	const json_t *value = NULL;

	json_object_foreach ((json_t *)object, resource, value) {
		const uint64_t amount = (uint64_t)MAX(json_integer_value(value), 0);
		amounts_draft_add(draft, g_intern_string(resource), amount, amount);
	}
	return amounts_share(draft);
}

static bool gres_from_json(const json_t *array, struct gres_list *list)
{
	FOR_EACH_JSON (object, array) {
		struct gres_item item = {0};
		if (!fields_from_json(object, &item, gres_fields))
			return false;
		gres_list_append(list, &item);
	}
	return true;
}

static void add_item(const struct field *field, const json_t *value, void *member)
{
	GArray **array = member;
	const uint64_t id = (uint64_t)json_integer_value(value);

	if (field->type == FIELD_JOB_IDS) {
		job_ids_add(*array, (uint32_t)id);
	} else if (field->type == FIELD_FINDING_IDS) {
		g_array_append_val(*array, id);
	} else if (field->type == FIELD_LIST) {
		const guint last = (*array)->len;
		g_array_set_size(*array, last + 1);
		if (!fields_from_json(value, (*array)->data + last * field->item_size,
				      field->table))
			g_array_remove_index(*array, last);
	} else if (json_is_string(value)) {
		g_ptr_array_add(*(GPtrArray **)member,
				(void *)g_intern_string(json_string_value(value)));
	}
}

/* Returns whether the value is readable. */
static bool member_from_json(const struct field *field, const json_t *value, void *member)
{
	const char *text = json_string_value(value);
	const json_int_t number = json_integer_value(value);
	const int name = name_index(field->names, field->name_count, text);

	switch (field->type) {
	case FIELD_FLAG:
		*(bool *)member = json_is_true(value);
		break;
	case FIELD_U32:
		*(uint32_t *)member = number < 0 || number > UINT32_MAX ? 0 : (uint32_t)number;
		break;
	case FIELD_U64:
	case FIELD_NUMBER:
		*(int64_t *)member = number;
		break;
	case FIELD_AMOUNT:
		*(uint64_t *)member = (uint64_t)MAX(number, 0);
		break;
	case FIELD_ENUM:
		*(uint32_t *)member = (uint32_t)MAX(name, 0);
		return name >= 0 || !field->required;
	case FIELD_TEXT:
		g_free(*(char **)member);
		*(char **)member = g_strdup(text);
		break;
	case FIELD_NAME:
		*(const char **)member = g_intern_string(text);
		break;
	case FIELD_SHARED_TEXT:
		*(const char **)member = shared_text(text);
		break;
	case FIELD_AMOUNTS:
		*(const struct amounts **)member = amounts_from_json(value);
		break;
	case FIELD_INDEXES:
		return text && index_set_parse(text, member);
	case FIELD_GRES:
		return gres_from_json(value, member);
	default:
		FOR_EACH_JSON (item, value)
			add_item(field, item, member);
		break;
	}
	return !field->required || !is_empty(field, member);
}

bool fields_from_json(const json_t *object, void *owner, const struct field *table)
{
	bool readable = json_is_object(object);

	FOR_EACH_FIELD(field, table)
	{
		if (field->type == FIELD_COMPUTED || !is_in_json(field, owner))
			continue;
		const json_t *value = json_object_get(object, field->key);
		if (is_part(field))
			readable &=
				fields_from_json(object, field_member(field, owner), field->table);
		else if (value && !json_is_null(value))
			readable &= member_from_json(field, value, field_member(field, owner));
		else
			readable &= !field->required;
	}
	return readable;
}

void fields_hide_names(json_t *object, const struct field *table)
{
	FOR_EACH_FIELD(field, table)
	{
		if (field->names_people)
			json_object_del(object, field->key);
		else if (is_part(field))
			fields_hide_names(object, field->table);
		else if (field->type == FIELD_LIST)
			FOR_EACH_JSON (item, json_object_get(object, field->key))
				fields_hide_names((json_t *)item, field->table);
	}
}
// NOLINTEND(misc-no-recursion)
