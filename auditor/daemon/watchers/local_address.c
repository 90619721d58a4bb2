#include "auditor/daemon/watchers/local_address.h"

#include <glib.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdbool.h>

enum {
	RESOLVE_EVERY_US = 5 * G_USEC_PER_SEC
};

void local_address_clear(struct local_address *cache)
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
enum whereabouts local_address_find(struct local_address *cache, const char *name)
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
