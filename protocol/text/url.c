#include "protocol/text/url.h"

#include "protocol/text/cursor.h"

bool url_is_usable(const char *url)
{
	const char *rest = url;

	for (const char *at = url; *at; at++)
		if (!g_ascii_isgraph(*at))
			return false;
	return (skip(&rest, "http://") || skip(&rest, "https://")) && *rest &&
	       !strchr("/?#:", *rest);
}

char *url_origin(const char *url)
{
	const char *host = url;

	if (!skip_past(&host, "://"))
		return g_strdup("?");
	const int scheme = (int)(host - url);
	const char *user_end = memrchr(host, '@', strcspn(host, "/?#"));
	host = user_end ? user_end + 1 : host;
	return g_strdup_printf("%.*s%.*s", scheme, url, (int)strcspn(host, "/?#"), host);
}
