#include "protocol/slurm/actions.h"

#include <errno.h>

#include "protocol/slurm/release.h"

struct node_status {
	bool drained;
	bool out_of_service;
	bool reason_matches;
	int64_t reason_time;
	uint32_t state;
};

static struct action_result failure(void)
{
	return (struct action_result){.error = slurm_strerror(errno)};
}

struct action_result slurm_rebuild_counters(void)
{
	partition_info_msg_t *partitions = NULL;
	struct action_result result = {.error = "the cluster has no partition"};
	partition_info_t update;

	if (slurm_load_partitions(0, &partitions, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
		return failure();
	if (partitions->record_count) {
		slurm_init_part_desc_msg(&update);
		update.name = partitions->partition_array[0].name;
		result = slurm_update_partition(&update) == SLURM_SUCCESS
				 ? (struct action_result){0}
				 : failure();
	}
	slurm_free_partition_info_msg(partitions);
	return result;
}

/* A read of one node has stale counters, but its state and reason are current. */
static bool look_at(const char *name, const char *reason, struct node_status *status)
{
	node_info_msg_t *reply = NULL;

	if (slurm_load_node_single(&reply, (char *)name, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
		return false;
	const node_info_t *node = reply->record_count == 1 ? &reply->node_array[0] : NULL;
	if (node)
		*status = (struct node_status){node->node_state & NODE_STATE_DRAIN,
					       release_node_is_out_of_service(node->node_state),
					       g_strcmp0(node->reason, reason) == 0,
					       node->reason_time, node->node_state};
	slurm_free_node_info_msg(reply);
	errno = ESLURM_INVALID_NODE_NAME;
	return node != NULL;
}

static bool set_state(const char *name, uint32_t state, const char *reason)
{
	update_node_msg_t update;

	slurm_init_update_node_msg(&update);
	update.node_names = (char *)name;
	update.node_state = state;
	update.reason = (char *)reason;
	release_sign_reason(&update);
	return slurm_update_node(&update) == SLURM_SUCCESS;
}

struct action_result slurm_drain_node(const char *node, const char *reason)
{
	struct node_status status;

	if (!look_at(node, reason, &status))
		return failure();
	/* A drain would silently overwrite the reason that is there. */
	if (status.drained || status.out_of_service)
		return (struct action_result){
			.declined = "the node has just been drained or taken out of service"};
	if (!set_state(node, NODE_STATE_DRAIN, reason) || !look_at(node, reason, &status))
		return failure();
	return (struct action_result){.reason_time =
					      status.reason_matches ? status.reason_time : 0};
}

struct action_result slurm_lift_drain(const char *node, const char *reason, int64_t reason_time)
{
	struct node_status status;

	if (!look_at(node, reason, &status))
		return failure();
	if (!status.drained || !status.reason_matches || status.reason_time != reason_time)
		return (struct action_result){.declined =
						      "the node's drain is no longer sledger's"};
	if (status.out_of_service)
		return (struct action_result){
			.declined = "the node is down, not responding, rebooting or powering down"};
	return set_state(node, NODE_STATE_UNDRAIN, NULL) ? (struct action_result){0} : failure();
}

struct action_result slurm_power_down_node(const char *node)
{
	struct node_status status;

	if (!look_at(node, NULL, &status))
		return failure();

	struct node_reading reading = {.silent = status.state & NODE_STATE_NO_RESPOND,
				       .drained = status.drained,
				       .down = (status.state & NODE_STATE_BASE) == NODE_STATE_DOWN};

	release_node_power_state(status.state, &reading);
	if (!node_sleeps_as_silent(&reading))
		return (struct action_result){.declined = "the node has just been powered up or "
							  "drained, or is no longer stuck"};
	return set_state(node, release_power_down_request(), NULL) ? (struct action_result){0}
								   : failure();
}
