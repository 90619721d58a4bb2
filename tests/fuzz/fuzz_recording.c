/* Recordings, and with them the probe's lines and the journal's findings and jobs. */
#include "protocol/json/recording.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(text_file) file = text_file_from_bytes(data, size, NULL);
	g_autoptr(GError) error = NULL;
	struct replay replay = {0};

	if (file && !recording_replay(file, &replay, &error) && !error)
		abort();
	json_decref(replay.findings);
	return 0;
}
