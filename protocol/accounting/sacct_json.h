/* Saved `sacct --json`, from 24.11 on. */
#pragma once

#include "protocol/text/text_file.h"
#include "state/accounting/record.h"

bool sacct_json_read(struct text_file *file, struct run_builder *builder, GError **error);
