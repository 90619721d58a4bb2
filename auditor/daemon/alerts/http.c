#include "auditor/daemon/alerts/http.h"

#include <curl/curl.h>
#include <ev.h>
#include <string.h>

#include "auditor/common/timer.h"
#include "protocol/text/url.h"

struct http {
	const struct config *config;
	CURLM *multi; /* NULL until the first post */
	CURL *transfer;
	struct curl_slist *headers;
	char *origin;
	struct delivery delivery;
	GHashTable *watchers; /* by descriptor */
	struct timer timer;
};

static void end_transfer(struct http *http)
{
	if (http->transfer)
		curl_multi_remove_handle(http->multi, http->transfer);
	g_clear_pointer(&http->transfer, curl_easy_cleanup);
	g_clear_pointer(&http->headers, curl_slist_free_all);
	g_clear_pointer(&http->origin, g_free);
}

static void drive(struct http *http, curl_socket_t fd, int events)
{
	int count = 0;
	long status = 0;

	curl_multi_socket_action(http->multi, fd, events, &count);
	const CURLMsg *message = curl_multi_info_read(http->multi, &count);
	if (!message || message->msg != CURLMSG_DONE)
		return;
	curl_easy_getinfo(http->transfer, CURLINFO_RESPONSE_CODE, &status);

	g_autofree char *error = NULL;
	/* Once it has said yes, a broken connection must not make us send the alert again. */
	if (message->data.result != CURLE_OK && status / 100 != 2)
		error = g_strdup_printf("%s: %s", http->origin,
					curl_easy_strerror(message->data.result));
	else if (status / 100 != 2)
		error = g_strdup_printf("%s answered with HTTP status %ld", http->origin, status);
	end_transfer(http);
	http->delivery.finished(http->delivery.context, error);
}

static void on_ready(struct ev_loop *loop G_GNUC_UNUSED, ev_io *watcher, int events)
{
	drive(watcher->data, watcher->fd,
	      (events & EV_READ ? CURL_CSELECT_IN : 0) |
		      (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timeout(void *context)
{
	drive(context, CURL_SOCKET_TIMEOUT, 0);
}

static void watcher_free(void *watcher)
{
	ev_io_stop(EV_DEFAULT, watcher);
	g_free(watcher);
}

static int watch_socket(CURL *transfer G_GNUC_UNUSED, curl_socket_t fd, int wanted, void *context,
			void *own G_GNUC_UNUSED)
{
	struct http *http = context;

	g_hash_table_remove(http->watchers, GINT_TO_POINTER(fd));
	if (wanted == CURL_POLL_REMOVE || wanted == CURL_POLL_NONE)
		return 0;
	ev_io *watcher = g_new0(ev_io, 1);
	ev_io_init(watcher, on_ready, fd,
		   (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
	watcher->data = http;
	ev_io_start(EV_DEFAULT, watcher);
	g_hash_table_insert(http->watchers, GINT_TO_POINTER(fd), watcher);
	return 0;
}

static int set_timeout(CURLM *multi G_GNUC_UNUSED, long delay_ms, void *context)
{
	struct http *http = context;

	if (delay_ms >= 0)
		timer_start(&http->timer, delay_ms);
	else
		timer_stop(&http->timer);
	return 0;
}

struct http *http_create(const struct config *config)
{
	struct http *http = g_new0(struct http, 1);

	http->config = config;
	http->watchers = g_hash_table_new_full(NULL, NULL, NULL, watcher_free);
	timer_init(&http->timer, on_timeout, http);
	return http;
}

void http_destroy(struct http *http)
{
	end_transfer(http);
	if (http->multi) {
		curl_multi_cleanup(http->multi);
		curl_global_cleanup();
	}
	timer_stop(&http->timer);
	g_hash_table_unref(http->watchers);
	g_free(http);
}

static void start_multi(struct http *http)
{
	curl_global_init(CURL_GLOBAL_DEFAULT);
	http->multi = curl_multi_init();
	curl_multi_setopt(http->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	curl_multi_setopt(http->multi, CURLMOPT_SOCKETDATA, http);
	curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, set_timeout);
	curl_multi_setopt(http->multi, CURLMOPT_TIMERDATA, http);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the type. */
static size_t discard(char *bytes G_GNUC_UNUSED, size_t size, size_t count,
		      void *context G_GNUC_UNUSED)
{
	return size * count;
}

static void set_credential(struct http *http, const char *credential)
{
	const bool bearer = g_str_has_prefix(credential, "Bearer ");
	g_autofree char *header =
		g_strconcat("Authorization: ", bearer ? "" : "Bearer ", credential, NULL);

	if (!bearer && strchr(credential, ':'))
		curl_easy_setopt(http->transfer, CURLOPT_USERPWD, credential);
	else
		http->headers = curl_slist_append(http->headers, header);
}

void http_post(struct http *http, const char *url, const char *credential, json_t *body,
	       struct delivery delivery)
{
	g_autofree char *text = json_line(body);

	json_decref(body);
	if (!http->multi)
		start_multi(http);
	http->delivery = delivery;
	http->origin = url_origin(url);
	http->headers = curl_slist_append(curl_slist_append(NULL, "Content-Type: application/json"),
					  "Expect:");
	CURL *transfer = http->transfer = curl_easy_init();
	if (credential)
		set_credential(http, credential);
	if (http->config->tls_ca_file)
		curl_easy_setopt(transfer, CURLOPT_CAINFO, http->config->tls_ca_file);
	curl_easy_setopt(transfer, CURLOPT_URL, url);
	curl_easy_setopt(transfer, CURLOPT_HTTPHEADER, http->headers);
	curl_easy_setopt(transfer, CURLOPT_COPYPOSTFIELDS, text);
	curl_easy_setopt(transfer, CURLOPT_USERAGENT, "sledger/" SLEDGER_VERSION);
	curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, discard);
	curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
	/* A kept connection would not notice a change of certificate or of TLSCAFile. */
	curl_easy_setopt(transfer, CURLOPT_FORBID_REUSE, 1L);
	curl_easy_setopt(transfer, CURLOPT_TIMEOUT_MS, (long)http->config->alert_timeout_ms);
#if LIBCURL_VERSION_NUM >= 0x075700
	/* Otherwise a timeout waits, on the loop, for a name server that does not answer. */
	curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L);
#endif
	curl_multi_add_handle(http->multi, transfer);
}
