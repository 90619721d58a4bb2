/* The changes that admins have put through `sledger guard`. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum change_outcome {
	CHANGE_MADE,    /* the command ran and succeeded */
	CHANGE_FAILED,  /* it was let through, and failed or hung */
	CHANGE_REFUSED, /* it was not run */
	CHANGE_UNKNOWN, /* it may have run, and the guard did not report how that went */
	CHANGE_OUTCOMES,
};

extern const char *const change_outcome_names[CHANGE_OUTCOMES];

struct guarded_change {
	int64_t time;
	uint64_t guard; /* its id; 0 if it was refused before sledgerd began a guard for it */
	enum change_outcome outcome;
	/* Each may be NULL. */
	char *user;
	char *command;
	char *message; /* the last word on it */
};

/* An array of struct guarded_change that owns their texts. */
GArray *guarded_changes_create(void);

/* Appends a change, and takes over its texts. A guard is told of twice: by sledgerd when it ends,
 * and by `sledger guard` itself, which knows more unless it is killed first. With `is_last_word`,
 * the change replaces what is there of its guard; without, it gives way. */
void guarded_changes_add(GArray *changes, struct guarded_change change, bool is_last_word);
