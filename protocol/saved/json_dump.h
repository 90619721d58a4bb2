/* The items of `scontrol --json show node`, and of `scontrol --json show job` or `squeue --json`,
 * from 24.11 on. The context is a struct dump. */
#pragma once

#include "protocol/saved/saved_list.h"

saved_item_handler json_dump_take_node;
saved_item_handler json_dump_take_job;
