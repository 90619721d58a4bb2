#include "auditor/daemon/watchers/standby.h"

#include <glib.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/threads/worker.h"

enum {
	READ_EVERY_MS = 500,
	READING_LIFE_MS = 3000,
	LONGEST_PERIOD = 30, /* seconds between beats; Slurm beats four times in SlurmctldTimeout */
	CLOCK_SLACK = 2,
};

/* Whether an address is on one of this host's interfaces. */

enum whereabouts {
	ADDRESS_UNKNOWN,
	ADDRESS_ELSEWHERE,
	ADDRESS_HERE,
};

/* What the last name resolved to. It begins as zeros. */
struct local_address {
	char *name;
	struct addrinfo *resolved;
	int64_t resolved_us;
};

enum {
	RESOLVE_EVERY_US = 5 * G_USEC_PER_SEC
};

static void local_address_clear(struct local_address *cache)
{
	g_clear_pointer(&cache->name, g_free);
	g_clear_pointer(&cache->resolved, freeaddrinfo);
}

static void resolve(struct local_address *cache, const char *name)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};

	if (g_strcmp0(cache->name, name) == 0 &&
	    g_get_monotonic_time() - cache->resolved_us < RESOLVE_EVERY_US)
		return;
	local_address_clear(cache);
	cache->name = g_strdup(name);
	if (getaddrinfo(name, NULL, &hints, &cache->resolved) != 0)
		cache->resolved = NULL;
	cache->resolved_us = g_get_monotonic_time();
}

static bool is_same(const struct sockaddr *a, const struct sockaddr *b)
{
	if (a->sa_family != b->sa_family)
		return false;
	if (a->sa_family == AF_INET)
		return ((const struct sockaddr_in *)a)->sin_addr.s_addr ==
		       ((const struct sockaddr_in *)b)->sin_addr.s_addr;
	return a->sa_family == AF_INET6 &&
	       IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)a)->sin6_addr,
				  &((const struct sockaddr_in6 *)b)->sin6_addr);
}

/* bind() would not tell: hosts that share an address often set ip_nonlocal_bind. */
/* `name` is a host name or an address. Blocks for as long as the resolver does. */
static enum whereabouts local_address_find(struct local_address *cache, const char *name)
{
	struct ifaddrs *interfaces = NULL;
	bool here = false;

	resolve(cache, name);
	if (!cache->resolved || getifaddrs(&interfaces) != 0)
		return ADDRESS_UNKNOWN;
	for (const struct ifaddrs *own = interfaces; own; own = own->ifa_next)
		for (const struct addrinfo *each = cache->resolved; each; each = each->ai_next)
			here |= own->ifa_addr && is_same(own->ifa_addr, each->ai_addr);
	freeifaddrs(interfaces);
	return here ? ADDRESS_HERE : ADDRESS_ELSEWHERE;
}

/* The file: two big-endian numbers. */
struct beat {
	uint64_t time;
	uint64_t controller;
};

struct signs {
	struct beat beat; /* time 0 if the file could not be read */
	enum whereabouts address;
};

struct standby {
	const struct config *config;
	const struct controller_facts *facts;
	struct worker *worker;
	struct timer timer;
	/* One of these two is set while the worker has them, `resolver` and `reading`. */
	char *path;
	char *address;
	struct local_address resolver;
	struct signs reading;
	struct signs last;
	int64_t read_ms;
};

static void read_signs(void *data)
{
	struct standby *standby = data;
	g_autofree char *bytes = NULL;
	gsize size = 0;

	standby->reading = (struct signs){0};
	if (standby->address) {
		standby->reading.address = local_address_find(&standby->resolver, standby->address);
		return;
	}
	if (!g_file_get_contents(standby->path, &bytes, &size, NULL) || size != sizeof(struct beat))
		return;
	const struct beat *stored = (const struct beat *)bytes;
	standby->reading.beat =
		(struct beat){GUINT64_FROM_BE(stored->time), GUINT64_FROM_BE(stored->controller)};
}

static void take_signs(void *data)
{
	struct standby *standby = data;

	standby->last = standby->reading;
	standby->read_ms = clock_now().steady_ms;
	g_clear_pointer(&standby->path, g_free);
	g_clear_pointer(&standby->address, g_free);
}

static void on_timer(void *context)
{
	struct standby *standby = context;
	const struct controller_facts *facts = standby->facts;

	if (standby->path || standby->address)
		return;
	if (facts->floating_address)
		standby->address = g_strdup(facts->floating_address);
	else if (facts->controller_count > 1 && facts->state_dir)
		standby->path = g_build_filename(facts->state_dir, "heartbeat", NULL);
	else
		return;
	worker_submit(standby->worker, read_signs, take_signs, standby);
}

struct standby *standby_create(const struct config *config, const struct controller_facts *facts)
{
	struct standby *standby = g_new0(struct standby, 1);

	standby->config = config;
	standby->facts = facts;
	standby->worker = worker_create(1);
	timer_init(&standby->timer, on_timer, standby);
	timer_repeat(&standby->timer, 0, READ_EVERY_MS);
	return standby;
}

void standby_destroy(struct standby *standby)
{
	timer_stop(&standby->timer);
	/* A read that hangs keeps all this until the process ends. */
	if (!worker_wait(standby->worker, READ_EVERY_MS))
		return;
	worker_destroy(standby->worker);
	local_address_clear(&standby->resolver);
	g_free(standby);
}

/* Its position among the SlurmctldHost lines, from 1; 0 if it is none of them. */
static uint64_t own_number(const struct config *config)
{
	const char *host = g_get_host_name();
	const size_t short_length = strcspn(host, ".");

	for (guint i = 0; !config->controller_number && i < config->controller_names->len; i++) {
		const char *name = config->controller_names->pdata[i];
		if (strcspn(name, ".") == short_length &&
		    g_ascii_strncasecmp(name, host, short_length) == 0)
			return i + 1;
	}
	return (uint64_t)config->controller_number;
}

static const char *const address_reasons[] = {
	[ADDRESS_UNKNOWN] = "it is not known whether this host has the address in SlurmctldHost",
	[ADDRESS_ELSEWHERE] = "another host has the address in SlurmctldHost, so repairs are left "
			      "to the sledgerd there",
	[ADDRESS_HERE] = NULL,
};

const char *standby_reason(const struct standby *standby)
{
	const int64_t period = CLAMP(standby->facts->controller_timeout / 4, 1, LONGEST_PERIOD);
	const struct moment now = clock_now();
	const struct signs signs = now.steady_ms - standby->read_ms > READING_LIFE_MS
					   ? (struct signs){0}
					   : standby->last;

	if (standby->facts->floating_address)
		return address_reasons[signs.address];
	if (standby->facts->controller_count < 2)
		return NULL;
	if (!own_number(standby->config))
		return "this host is not a SlurmctldHost; set ControllerNumber in sledger.conf";
	if (!signs.beat.time)
		return "the heartbeat in StateSaveLocation cannot be read";
	if (signs.beat.controller + 1 != own_number(standby->config))
		return "another controller is in control, so repairs are left to the sledgerd "
		       "there";
	return ABS(moment_seconds(now) - (int64_t)signs.beat.time) > 2 * period + CLOCK_SLACK
		       ? "this controller's heartbeat is stale"
		       : NULL;
}
