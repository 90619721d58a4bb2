/* What lies in StateSaveLocation. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SAVED_CLUSTER_NAME "clustername"
#define SAVED_JOBS "job_state"
#define SAVED_ASSOCIATIONS "assoc_mgr_state"
#define SAVED_TRES "last_tres"
#define SAVED_RESERVATIONS "resv_state"

/* Whether a copy needs the file of this name. It is a list of what may be taken, since keys lie
 * there too, under any name. Triggers and the messages queued for slurmdbd are not on it. */
bool saved_state_is_needed(const char *name);

/* The folders that hold a folder for each batch job, and one of those. */
bool saved_state_is_hash_folder(const char *name);
bool saved_state_is_job_folder(const char *name);

/* Adds every word of a state file that could be a user's or a group's name to a set that owns
 * them. The layout changes with each release, but a string is always packed the same way. */
void saved_state_names(const char *bytes, size_t size, GHashTable *names);
