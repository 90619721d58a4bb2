/* Preloaded into sledgerd by sweep.py, whose one slurmd answers for 10,000 nodes. It puts the name
 * of the node that was asked into the answer, which is otherwise refused as another node's. */
#include <dlfcn.h>
#include <slurm/slurm.h>
#include <stdlib.h>

/* libslurm frees the name, so it must come from its allocator. */
char *slurm_xstrdup(const char *text);
void slurm_xfree(void **item);

int slurm_load_slurmd_status(slurmd_status_t **slurmd_status_ptr)
{
	union {
		void *symbol;
		int (*call)(slurmd_status_t **);
	} next = {dlsym(RTLD_NEXT, "slurm_load_slurmd_status")};
	const int result = next.call(slurmd_status_ptr);

	if (result == 0) {
		slurm_xfree((void **)&(*slurmd_status_ptr)->hostname);
		(*slurmd_status_ptr)->hostname = slurm_xstrdup(getenv("SLURMD_NODENAME"));
	}
	return result;
}
