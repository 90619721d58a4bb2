/* An alert races with its commit:
 *
 *   the core   opens a finding; its alert is gathered with others for a moment
 *   outbox     stores the alert in the finding's transaction, and asks for the commit
 *   journal    lands it, fails or hangs
 *   outbox     lets the alert go out then, or when its patience ends
 *   receiver   takes it, and only now is it deleted from the journal
 *
 * So a crash can repeat an alert, and loses none whose finding was stored. */
#include "auditor/daemon/alerts/outbox.h"

#include <string.h>

#include "auditor/common/timer.h"
#include "auditor/daemon/threads/report.h"
#include "protocol/export/alert.h"

enum {
	GATHER_MS = 20,
	COMMIT_PATIENCE_MS = 2000,
	FIRST_RETRY_MS = 1000,
	LONGEST_RETRY_MS = 30000,
	FAILURES_BEFORE_TROUBLE = 2,
	/* After these an alert lets the others go first, in case it is the one at fault. */
	FAILURES_BEFORE_YIELDING = 5,
	QUEUE_LIMIT = 10000,
};

struct queued_alert {
	int64_t id;
	json_t *alert;
};

struct receiver {
	struct outbox *outbox;
	char *name;
	const struct sender_kind *kind;
	struct sender_setup setup;
	void *sender;
	GQueue queue;
	bool delivering;
	bool refreshing; /* the delivery is of no alert */
	struct timer idle;
	uint32_t failures;
	struct timer retry;
};

struct outbox {
	const struct config *config;
	struct store *store;
	outbox_trouble *trouble;
	void *context;
	GPtrArray *receivers;
	json_t *gathered[AUDIENCES];
	GArray *orphans; /* ids of stored alerts whose receiver is no longer configured */
	int64_t last_id;
	int64_t released_id; /* alerts up to this one may go out */
	int64_t committing_id;
	bool stopped;
	struct timer gather;
	struct timer patience;
};

static void queued_alert_free(void *data)
{
	json_decref(((struct queued_alert *)data)->alert);
	g_free(data);
}

static void receiver_free(void *data)
{
	struct receiver *receiver = data;

	while (receiver->queue.length)
		queued_alert_free(g_queue_pop_head(&receiver->queue));
	g_free(receiver->name);
	g_free(receiver);
}

static void on_delivered(void *context, const char *error);

static bool is_configured(const struct receiver *receiver)
{
	return receiver->kind->is_configured(&receiver->setup);
}

static void retire(struct receiver *receiver)
{
	const struct outbox *outbox = receiver->outbox;

	if (receiver->queue.length)
		report(LOG_WARNING, "%u undelivered alerts are dropped: %s is no longer configured",
		       receiver->queue.length, receiver->name);
	while (receiver->queue.length) {
		struct queued_alert *queued = g_queue_pop_head(&receiver->queue);
		store_put(outbox->store, JOURNAL_ALERTS, queued->id, 0, NULL);
		queued_alert_free(queued);
	}
	receiver->failures = 0;
	timer_stop(&receiver->idle);
	outbox->trouble(outbox->context, receiver->name, NULL);
}

static void deliver_next(struct receiver *receiver)
{
	const struct queued_alert *queued = g_queue_peek_head(&receiver->queue);

	if (receiver->delivering || timer_is_running(&receiver->retry) || receiver->outbox->stopped)
		return;
	if (!is_configured(receiver)) {
		retire(receiver);
		return;
	}
	if (queued ? queued->id > receiver->outbox->released_id
		   : !receiver->kind->idle_ms || timer_is_running(&receiver->idle))
		return;
	receiver->delivering = true;
	receiver->refreshing = !queued;
	receiver->kind->deliver(receiver->sender, queued ? queued->alert : NULL,
				(struct delivery){receiver, on_delivered});
}

static void on_retry(void *context)
{
	deliver_next(context);
}

/* Moves the first alert's finding, with all its later alerts, behind the others. */
static void yield(struct receiver *receiver)
{
	const struct queued_alert *first = g_queue_peek_head(&receiver->queue);
	const int64_t finding = json_get_number(first->alert, "id");
	GList *link = receiver->queue.head;

	for (guint left = receiver->queue.length; left; left--) {
		GList *next = link->next;
		if (json_get_number(((const struct queued_alert *)link->data)->alert, "id") ==
		    finding) {
			g_queue_unlink(&receiver->queue, link);
			g_queue_push_tail_link(&receiver->queue, link);
		}
		link = next;
	}
}

static void ignore_commit(void *context G_GNUC_UNUSED, bool landed G_GNUC_UNUSED)
{
}

static void on_delivered(void *context, const char *error)
{
	struct receiver *receiver = context;
	const struct outbox *outbox = receiver->outbox;
	int64_t delay_ms = 0;

	receiver->delivering = false;
	if (error) {
		delay_ms = MIN((int64_t)FIRST_RETRY_MS << MIN(receiver->failures, 8),
			       LONGEST_RETRY_MS);
		if (++receiver->failures >= FAILURES_BEFORE_YIELDING && !receiver->refreshing)
			yield(receiver);
	} else if (!receiver->refreshing) {
		struct queued_alert *queued = g_queue_pop_head(&receiver->queue);
		store_put(outbox->store, JOURNAL_ALERTS, queued->id, 0, NULL);
		queued_alert_free(queued);
	}
	receiver->failures = error ? receiver->failures : 0;
	if (outbox->stopped)
		return;
	/* Until the journal knows that the mail has gone, a crash would repeat it. */
	if (!error && receiver->kind->audience == AUDIENCE_MAIL)
		store_commit(outbox->store, ignore_commit, NULL);
	if (!error && receiver->kind->idle_ms)
		timer_start(&receiver->idle, receiver->kind->idle_ms);
	if (error ? receiver->failures >= FAILURES_BEFORE_TROUBLE : !receiver->queue.length)
		outbox->trouble(outbox->context, receiver->name, error);
	timer_start(&receiver->retry, delay_ms);
}

static void store_alert(const struct receiver *receiver, const struct queued_alert *queued)
{
	g_autoptr(json_t) document = json_pack("{sI ss sO}", "id", (json_int_t)queued->id,
					       "receiver", receiver->name, "alert", queued->alert);

	store_put(receiver->outbox->store, JOURNAL_ALERTS, queued->id, 0, document);
}

static struct queued_alert *enqueue(struct receiver *receiver, int64_t id, json_t *alert)
{
	struct queued_alert *queued = g_new(struct queued_alert, 1);

	*queued = (struct queued_alert){id, json_incref(alert)};
	g_queue_push_tail(&receiver->queue, queued);
	return queued;
}

static void address(struct outbox *outbox, struct receiver *receiver, json_t *alert)
{
	/* The newest alerts tell how things stand, so the oldest but the one in hand makes room. */
	if (receiver->queue.length >= QUEUE_LIMIT) {
		struct queued_alert *oldest = g_queue_pop_nth(&receiver->queue, 1);
		report(LOG_ERR,
		       "%s has %d alerts waiting; the alert for finding %" G_GINT64_FORMAT
		       " is dropped",
		       receiver->name, QUEUE_LIMIT, json_get_number(oldest->alert, "id"));
		store_put(outbox->store, JOURNAL_ALERTS, oldest->id, 0, NULL);
		queued_alert_free(oldest);
	}
	store_alert(receiver, enqueue(receiver, ++outbox->last_id, alert));
}

static void address_gathered(struct outbox *outbox, enum audience audience)
{
	g_autoptr(json_t) alerts = alerts_fold(outbox->gathered[audience]);

	json_array_clear(outbox->gathered[audience]);
	for (size_t i = 0; i < json_array_size(alerts); i++)
		FOR_EACH_POINTER (struct receiver, receiver, outbox->receivers)
			if (receiver->kind->audience == audience && is_configured(receiver))
				address(outbox, receiver, json_array_get(alerts, i));
}

void outbox_store_gathered(struct outbox *outbox)
{
	for (enum audience audience = 0; outbox->store && audience < AUDIENCES; audience++)
		if (json_array_size(outbox->gathered[audience]))
			address_gathered(outbox, audience);
}

static void release(struct outbox *outbox, int64_t id)
{
	outbox->released_id = MAX(outbox->released_id, id);
	FOR_EACH_POINTER (struct receiver, receiver, outbox->receivers)
		deliver_next(receiver);
}

static void on_committed(void *context, bool landed G_GNUC_UNUSED)
{
	struct outbox *outbox = context;

	timer_stop(&outbox->patience);
	release(outbox, outbox->committing_id);
	outbox->committing_id = 0;
	if (outbox->released_id < outbox->last_id && !outbox->stopped)
		timer_start(&outbox->gather, 0);
}

static void on_patience(void *context)
{
	struct outbox *outbox = context;

	release(outbox, outbox->last_id);
}

static void on_gathered(void *context)
{
	struct outbox *outbox = context;

	outbox_store_gathered(outbox);
	if (!timer_is_running(&outbox->patience))
		timer_start(&outbox->patience, COMMIT_PATIENCE_MS);
	if (outbox->committing_id)
		return;
	outbox->committing_id = outbox->last_id;
	store_commit(outbox->store, on_committed, outbox);
}

static void add_receiver(struct outbox *outbox, const struct sender_kind *kind,
			 struct sender_setup setup)
{
	struct receiver *receiver = g_new(struct receiver, 1);

	*receiver = (struct receiver){.outbox = outbox,
				      .name = sender_name(kind, setup.slot),
				      .kind = kind,
				      .setup = setup,
				      .sender = kind->create(setup)};
	timer_init(&receiver->retry, on_retry, receiver);
	timer_init(&receiver->idle, on_retry, receiver);
	g_ptr_array_add(outbox->receivers, receiver);
}

struct outbox *outbox_create(const struct config *config, const struct audit *audit,
			     outbox_trouble *trouble, void *context)
{
	struct outbox *outbox = g_new0(struct outbox, 1);

	outbox->trouble = trouble;
	outbox->context = context;
	outbox->receivers = g_ptr_array_new_with_free_func(receiver_free);
	for (enum audience audience = 0; audience < AUDIENCES; audience++)
		outbox->gathered[audience] = json_array();
	outbox->orphans = g_array_new(FALSE, FALSE, sizeof(int64_t));
	/* Above every stored id, even if the journal cannot be read at present. */
	outbox->last_id = g_get_real_time();
	timer_init(&outbox->gather, on_gathered, outbox);
	timer_init(&outbox->patience, on_patience, outbox);
	outbox->config = config;
	for (const struct sender_kind *const *kind = sender_kinds; *kind; kind++)
		for (uint32_t slot = 0; slot < (*kind)->slots; slot++)
			add_receiver(outbox, *kind, (struct sender_setup){config, audit, slot});
	return outbox;
}

void outbox_stop(struct outbox *outbox)
{
	outbox->stopped = true;
	timer_stop(&outbox->gather);
	timer_stop(&outbox->patience);
	outbox_store_gathered(outbox);
	FOR_EACH_POINTER (struct receiver, receiver, outbox->receivers) {
		timer_stop(&receiver->retry);
		timer_stop(&receiver->idle);
		receiver->kind->destroy(receiver->sender);
	}
}

void outbox_destroy(struct outbox *outbox)
{
	g_ptr_array_unref(outbox->receivers);
	g_array_unref(outbox->orphans);
	for (enum audience audience = 0; audience < AUDIENCES; audience++)
		json_decref(outbox->gathered[audience]);
	g_free(outbox);
}

void outbox_take_config(struct outbox *outbox)
{
	FOR_EACH_POINTER (struct receiver, receiver, outbox->receivers) {
		timer_stop(&receiver->idle);
		timer_start(&receiver->retry, 0);
	}
}

void outbox_restore(struct outbox *outbox, const json_t *document)
{
	const int64_t id = json_get_number(document, "id");
	json_t *alert = json_object_get(document, "alert");

	outbox->last_id = MAX(outbox->last_id, id);
	for (guint i = 0; json_is_object(alert) && i < outbox->receivers->len; i++) {
		struct receiver *receiver = outbox->receivers->pdata[i];
		if (g_strcmp0(receiver->name, json_get_text(document, "receiver")) == 0) {
			enqueue(receiver, id, alert);
			return;
		}
	}
	g_array_append_val(outbox->orphans, id);
}

void outbox_start(struct outbox *outbox, struct store *store)
{
	outbox->store = store;
	for (guint i = 0; i < outbox->orphans->len; i++)
		store_put(store, JOURNAL_ALERTS, g_array_index(outbox->orphans, int64_t, i), 0,
			  NULL);
	if (outbox->orphans->len)
		report(LOG_WARNING,
		       "%u undelivered alerts are dropped: this release does not know their "
		       "receiver",
		       outbox->orphans->len);
	release(outbox, outbox->last_id);
}

void outbox_rewrite(const struct outbox *outbox)
{
	FOR_EACH_POINTER (const struct receiver, receiver, outbox->receivers)
		for (const GList *link = receiver->queue.head; link; link = link->next)
			store_alert(receiver, link->data);
}

void outbox_post(struct outbox *outbox, enum audience audience, json_t *alert)
{
	sender_dress_alert(alert, outbox->config);
	/* It is stored with the alert, so a mail that a crash repeats is known for the same one. */
	if (audience == AUDIENCE_MAIL) {
		g_autofree char *id = g_uuid_string_random();
		json_set_text(alert, "message_id", id);
	}
	json_array_append_new(outbox->gathered[audience], alert);
	if (!timer_is_running(&outbox->gather) && !outbox->stopped)
		timer_start(&outbox->gather, GATHER_MS);
}

uint32_t outbox_undelivered(const struct outbox *outbox)
{
	uint32_t count = 0;

	FOR_EACH_POINTER (const struct receiver, receiver, outbox->receivers)
		count += receiver->queue.length;
	return count;
}
