/* What `sledger help COMMAND` prints. Completion takes a command's options from its page. */
#pragma once

/* Every other command has one. */
const char *help_page(const char *command);
