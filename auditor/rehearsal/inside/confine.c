#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/ipv6.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "auditor/rehearsal/inside/inside.h"
#include "state/base/error.h"

enum {
	NICENESS = 10,
	IOPRIO_OF_PROCESS = 1,
	IOPRIO_LOWEST_BEST_EFFORT = 2 << 13 | 7,
};

static bool did(bool succeeded, const char *what, GError **error)
{
	return succeeded || fail(error, "cannot %s: %s", what, g_strerror(errno));
}

/* getaddrinfo() finds nothing in a family of which a host has only the loopback address. */
static bool add_addresses(void)
{
	const struct sockaddr_in second = {.sin_family = AF_INET,
					   .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
	struct ifreq request = {.ifr_name = "lo:1"};
	struct in6_ifreq request6 = {.ifr6_prefixlen = 128,
				     .ifr6_ifindex = (int)if_nametoindex("lo")};
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	const int fd6 = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	inet_pton(AF_INET6, "fd00::1", &request6.ifr6_addr);
	if (fd6 >= 0) {
		ioctl(fd6, SIOCSIFADDR, &request6); /* IPv6 may be off */
		close(fd6);
	}
	memcpy(&request.ifr_addr, &second, sizeof second);
	return fd >= 0 && ioctl(fd, SIOCSIFADDR, &request) == 0 && close(fd) == 0;
}

static bool tell_kernel(const char *path, const char *value)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write(fd, value, strlen(value)) > 0 && close(fd) == 0;
}

static bool yield_to_others(void)
{
	syscall(SYS_ioprio_set, IOPRIO_OF_PROCESS, 0, IOPRIO_LOWEST_BEST_EFFORT);
	return (getpriority(PRIO_PROCESS, 0) >= NICENESS ||
		setpriority(PRIO_PROCESS, 0, NICENESS) == 0) &&
	       tell_kernel("/proc/self/oom_score_adj", "1000");
}

/* A dump that is piped to a collector ignores the limit, but not the filter. */
static bool forbid_core_dumps(void)
{
	return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
	       (tell_kernel("/proc/self/coredump_filter", "0") || errno == ENOENT);
}

static bool become(uid_t uid, gid_t gid)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	for (unsigned long i = 0; prctl(PR_CAPBSET_READ, i) >= 0; i++)
		if (prctl(PR_CAPBSET_DROP, i) != 0)
			return false;
	/* A user namespace has made us that user already, and forbids changing groups. */
	if (getuid() == 0 && (setgroups(0, NULL) != 0 || setresgid(gid, gid, gid) != 0 ||
			      setresuid(uid, uid, uid) != 0))
		return false;
	/* A change of user clears the last two. */
	return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

/* With SlurmUser=root, older releases die unless they can drop their groups, which takes a
 * capability. They have none to drop, so the call is made to succeed without effect. */
static bool excuse_setgroups(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setgroups, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = {G_N_ELEMENTS(steps), steps};

	return getuid() != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

bool confine(const json_t *plan, GError **error)
{
	return did(add_addresses(), "give lo a second address", error) &&
	       did(become(json_get_u32(plan, "uid"), json_get_u32(plan, "gid")), "become SlurmUser",
		   error) &&
	       did(yield_to_others(), "lower the priority", error) &&
	       did(forbid_core_dumps(), "forbid core dumps", error) &&
	       did(excuse_setgroups(), "filter setgroups", error);
}
