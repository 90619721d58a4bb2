/* One table for each struct that is stored or sent. It says what each member is, and so serves to
 * copy and free the struct, to write and read it as JSON (protocol/json/field_json.h), and to hide
 * people's names in alerts. A test demands that every member is in its struct's table. */
#pragma once
#include "state/base/shared_text.h"
#include "state/observation/amounts.h"
#include "state/observation/gres.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum field_type {
	FIELD_FLAG,         /* bool */
	FIELD_U32,          /* uint32_t */
	FIELD_U64,          /* uint64_t, all of whose bits count; above 2^63 its JSON is negative */
	FIELD_AMOUNT,       /* uint64_t, which in JSON stops at 0 and at INT64_MAX */
	FIELD_NUMBER,       /* int64_t, such as a time */
	FIELD_ENUM,         /* with FIELD_NAMES(); an unknown name reads as the first */
	FIELD_TEXT,         /* char *, owned */
	FIELD_NAME,         /* const char *, interned */
	FIELD_SHARED_TEXT,  /* see shared_text.h */
	FIELD_AMOUNTS,      /* const struct amounts *, exact ones */
	FIELD_INDEXES,      /* struct index_set */
	FIELD_GRES,         /* struct gres_list */
	FIELD_JOB_IDS,      /* GArray of uint32_t, sorted */
	FIELD_FINDING_IDS,  /* GArray of uint64_t */
	FIELD_NAME_LIST,    /* GPtrArray of interned names */
	FIELD_LIST,         /* GArray of structs, with FIELD_ITEMS() */
	FIELD_PART,         /* a struct with its own `table`, whose keys join those of its owner */
	FIELD_PART_POINTER, /* the same on the heap */
	FIELD_COMPUTED,     /* no member: it keeps the place of a key that the JSON's writer sets */
	FIELD_BY_HAND, /* a member that the struct's own code looks after, or that is not stored */
};

/* How 0, false, NULL or an empty list is written. */
enum field_empty {
	EMPTY_LEFT_OUT,
	EMPTY_WRITTEN,
	EMPTY_AS_NULL,
};

/* A table ends with {0}. */
struct field {
	const char *key;
	size_t offset;
	enum field_type type;
	enum field_empty empty;
	bool required;                      /* JSON without it is unreadable */
	bool unstored;                      /* it is copied and freed, but is in no JSON */
	bool names_people;                  /* users or accounts */
	bool (*exists)(const void *owner);  /* for a member of a union; NULL if it always does */
	bool (*written)(const void *owner); /* judged by the members before it; NULL for always */
	const char *const *names;
	size_t name_count;
	const struct field *table;
	size_t item_size;
	GDestroyNotify clear_item;
};

// NOLINTBEGIN(bugprone-macro-parentheses): a type or a declared name cannot be in parentheses
/* FIELD(drain, node, TEXT, .required = true) has the member's name for its key. */
#define FIELD(owner, member, ...) FIELD_AS(#member, owner, member, __VA_ARGS__)
#define FIELD_AS(name, owner, member, ...)                                                         \
	{                                                                                          \
		.key = (name), .offset = offsetof(struct owner, member),                           \
		.type = FIELD_##__VA_ARGS__                                                        \
	}
#define FIELD_NAMES(array) .names = (array), .name_count = G_N_ELEMENTS(array)
#define FIELD_ITEMS(item, fields) .item_size = sizeof(struct item), .table = (fields)

#define FOR_EACH_FIELD(name, table) for (const struct field *name = (table); name->key; name++)

// NOLINTEND(bugprone-macro-parentheses)

static inline bool field_exists(const struct field *field, const void *owner)
{
	return !field->exists || field->exists(owner);
}

/* The member, or for a FIELD_PART_POINTER what it points to. */
void *field_member(const struct field *field, const void *owner);

/* Gives a struct that is all zero its empty lists. */
void fields_init(void *owner, const struct field *table);

/* Frees what the members own. */
void fields_clear(void *owner, const struct field *table);

/* The rest is for flat structs, which have no lists and no parts. Every job passes through these at
 * every read. They are inline and unrolled so that, where the table is in the same file, the
 * compiler leaves only the work on the members that own something. */
#define FLAT_FIELDS_INLINE static inline __attribute__((always_inline))

FLAT_FIELDS_INLINE void flat_field_clear(enum field_type type, void *member)
{
	if (type == FIELD_TEXT)
		g_free(*(char **)member);
	else if (type == FIELD_SHARED_TEXT && *(const char **)member)
		shared_text_release(*(const char **)member);
	else if (type == FIELD_AMOUNTS)
		amounts_release(*(const struct amounts **)member);
	else if (type == FIELD_GRES)
		gres_list_clear(member);
}

FLAT_FIELDS_INLINE void flat_fields_clear(void *owner, const struct field *table, size_t count)
{
#pragma GCC unroll 64
	for (size_t i = 0; i < count; i++)
		flat_field_clear(table[i].type, (char *)owner + table[i].offset);
}

/* After an assignment of the whole struct, gives the copy its own texts and amounts. */
FLAT_FIELDS_INLINE void flat_fields_detach(void *copy, const struct field *table, size_t count)
{
#pragma GCC unroll 64
	for (size_t i = 0; i < count; i++) {
		const enum field_type type = table[i].type;
		void *member = (char *)copy + table[i].offset;
		/* Lists and parts are not copied here, so both structs would free them. */
		g_assert(type < FIELD_JOB_IDS || type >= FIELD_COMPUTED);
		if (type == FIELD_TEXT)
			*(char **)member = g_strdup(*(char **)member);
		else if (type == FIELD_SHARED_TEXT && *(const char **)member)
			*(const char **)member = shared_text(*(const char **)member);
		else if (type == FIELD_AMOUNTS)
			amounts_keep(*(const struct amounts **)member);
		else if (type == FIELD_GRES)
			*(struct gres_list *)member = gres_list_copy(member);
	}
}

/* The last two arguments of those: a table that is defined above, without its closing entry. */
#define FLAT_FIELDS(table) (table), G_N_ELEMENTS(table) - 1
