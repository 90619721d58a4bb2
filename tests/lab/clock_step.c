/* Preloaded into a whole test cluster to step its wall clock, and only its. The file that
 * $CLOCK_STEP_FILE names holds the offset in seconds, as eight bytes. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const int64_t none;
static const volatile int64_t *offset = &none;

__attribute__((constructor)) static void map_offset(void)
{
	const char *path = getenv("CLOCK_STEP_FILE");
	const int fd = path ? open(path, O_RDONLY) : -1;

	if (fd < 0)
		return;
	offset = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, fd, 0);
	close(fd);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	const int status = (int)syscall(SYS_clock_gettime, clock, now);

	if (!status && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
		now->tv_sec += *offset;
	return status;
}

#if __GLIBC_PREREQ(2, 31)
typedef void time_zone;
#else
typedef struct timezone time_zone;
#endif

int gettimeofday(struct timeval *now, time_zone *zone __attribute__((unused)))
{
	struct timespec exact;

	clock_gettime(CLOCK_REALTIME, &exact);
	*now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
	return 0;
}

time_t time(time_t *out)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	if (out)
		*out = now.tv_sec;
	return now.tv_sec;
}

/* A deadline on the monotonic clock counts from the boot, and is left alone. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
			   const struct timespec *deadline)
{
	/* Asked without a version, an older glibc gives the one for its first condition variables.
	 */
	void *current = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
	int (*real)(pthread_cond_t *, pthread_mutex_t *, const struct timespec *) =
		current ? current : dlsym(RTLD_NEXT, "pthread_cond_timedwait");
	struct timespec shifted = *deadline;

	if (shifted.tv_sec > 1000000000)
		shifted.tv_sec -= *offset;
	return real(condition, mutex, &shifted);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
