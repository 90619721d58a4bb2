/* An alert as a mail that a person can read. */
#pragma once

#include "protocol/text/json_fields.h"

/* Whether the text is one or more addresses between commas, fit for a header and an argument. */
bool mail_addresses_are_usable(const char *text);

/* Header and body, for sendmail. Nothing in the alert can begin a header line. `from` may be NULL.
 */
char *mail_compose(const json_t *alert, const char *to, const char *from);

/* The path of sendmail, for g_free(); NULL if there is none. */
char *mail_find_sendmail(void);
