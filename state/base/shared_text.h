/* Texts that many records repeat, kept once each, so equal texts have equal pointers. Unlike an
 * interned string, one is freed on its last release, so texts that Slurm's users type cannot pile
 * up. */
#pragma once

/* The shared copy, to be released once. NULL for NULL or an empty text. */
const char *shared_text(const char *text);

/* Takes what shared_text() returned, or NULL. */
void shared_text_release(const char *text);
