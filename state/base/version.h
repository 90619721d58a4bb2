#pragma once

#include <stdint.h>

/* 220508 for "22.05.8", 220500 for "22.05" or "22.05.0rc1"; 0 for NULL or any other text. */
uint32_t version_number(const char *text);

/* "22.05.8", or "22.05" for the first of that release. The caller frees it. */
char *version_text(uint32_t version);
