/* Texts that many records repeat, kept once each. Unlike an interned string, one is freed with its
 * last user, so these serve for what users type. Equal texts have equal pointers. */
#pragma once

/* NULL for NULL or an empty text. */
const char *shared_text(const char *text);

/* Takes what shared_text() returned, or NULL. */
void shared_text_release(const char *text);
