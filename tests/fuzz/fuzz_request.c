/* What a stranger can send to the control socket. */
#include "protocol/control/request.h"
#include "protocol/control/seal.h"
#include "protocol/text/line_buffer.h"
#include "tests/fuzz/fuzzing.h"

static void expect_sendable(json_t *refusal)
{
	g_autofree char *line = refusal ? json_line(refusal) : NULL;

	if (refusal && (!line || strchr(line, '\n') ||
			!json_get_text(json_object_get(refusal, "error"), "code")))
		abort();
	json_decref(refusal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct line_buffer input;
	struct request request;
	bool cut = false;

	if (names_many_hosts(data, size))
		return 0;
	line_buffer_init(&input, 4096);
	g_string_append_len(input.bytes, (const char *)data, (gssize)size);
	for (const char *line = NULL; (line = line_buffer_next(&input, &cut));) {
		json_t *seal = NULL;
		expect_sendable(request_read_seal(line, &seal));
		json_decref(seal);
		expect_sendable(request_read_body(line, &request));
		request_clear(&request);
	}
	line_buffer_clear(&input);
	return 0;
}
