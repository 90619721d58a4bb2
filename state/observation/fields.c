#include "state/observation/fields.h"

#include "state/base/job_ids.h"

void *field_member(const struct field *field, const void *owner)
{
	void *member = (char *)owner + field->offset;

	return field->type == FIELD_PART_POINTER ? *(void **)member : member;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tables are nested
void fields_init(void *owner, const struct field *table)
{
	FOR_EACH_FIELD(field, table)
	{
		if (!field_exists(field, owner))
			continue;
		void *member = field_member(field, owner);
		switch (field->type) {
		case FIELD_JOB_IDS:
			*(GArray **)member = job_ids_create();
			break;
		case FIELD_FINDING_IDS:
			*(GArray **)member = g_array_new(FALSE, FALSE, sizeof(uint64_t));
			break;
		case FIELD_NAME_LIST:
			*(GPtrArray **)member = g_ptr_array_new();
			break;
		case FIELD_LIST:
			*(GArray **)member = g_array_new(FALSE, TRUE, (guint)field->item_size);
			g_array_set_clear_func(*(GArray **)member, field->clear_item);
			break;
		case FIELD_PART:
		case FIELD_PART_POINTER:
			fields_init(member, field->table);
			break;
		default:
			break;
		}
	}
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tables are nested
void fields_clear(void *owner, const struct field *table)
{
	FOR_EACH_FIELD(field, table)
	{
		if (!field_exists(field, owner))
			continue;
		void *member = field_member(field, owner);
		switch (field->type) {
		case FIELD_JOB_IDS:
		case FIELD_FINDING_IDS:
		case FIELD_LIST:
			g_array_unref(*(GArray **)member);
			break;
		case FIELD_NAME_LIST:
			g_ptr_array_unref(*(GPtrArray **)member);
			break;
		case FIELD_PART:
			fields_clear(member, field->table);
			break;
		case FIELD_PART_POINTER:
			fields_clear(member, field->table);
			g_free(member);
			break;
		default:
			flat_field_clear(field->type, member);
			break;
		}
	}
}
