/* Whether an address is on one of this host's interfaces. */
#pragma once

#include <netdb.h>
#include <stdint.h>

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

/* `name` is a host name or an address. Blocks for as long as the resolver does. */
enum whereabouts local_address_find(struct local_address *cache, const char *name);
void local_address_clear(struct local_address *cache);
