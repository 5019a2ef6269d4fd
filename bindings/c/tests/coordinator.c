/* What crosses the boundary of the coordinator. Its decisions are tested in the core. */
#include <pthread.h>

#include "check.h"

#define SPAN(literal) ((stickyrack_span){literal, sizeof(literal) - 1})
#define NONE ((stickyrack_span){0})
#define IS(span, literal) \
  ((span).data && (span).len == sizeof(literal) - 1 && !memcmp((span).data, literal, (span).len))

static stickyrack_coordinator group;
static char id[64];
static stickyrack_identity me;
static int visits;

static void on_join(void *context, const stickyrack_join_reply *reply) {
  CHECK(context == &visits && reply->token == UINT64_MAX && reply->error == STICKYRACK_KAFKA_NONE);
  CHECK(reply->generation == 1 && !reply->skip_assignment && reply->member_count == 1);
  CHECK(IS(reply->protocol_type, "connect") && IS(reply->protocol_name, "range"));
  CHECK(IS(reply->members->member.instance_id, "pod") && IS(reply->members->metadata, "\0\xff"));
  CHECK(reply->member_id.len < sizeof id && reply->leader.len == reply->member_id.len);
  memcpy(id, reply->member_id.data, reply->member_id.len);
  me = (stickyrack_identity){{id, reply->member_id.len}, SPAN("pod")};
  /* No lock is held, so a visitor may call back in. */
  uint64_t at_ms;
  OK(stickyrack_coordinator_poll_timeout(group, &at_ms, &error));
  CHECK(at_ms == 7015);
  visits++;
}

static void on_sync(void *context, const stickyrack_sync_reply *reply) {
  (void)context;
  if (reply->token == 1) {
    CHECK(reply->error == STICKYRACK_KAFKA_INCONSISTENT_GROUP_PROTOCOL);
    CHECK(!reply->protocol_name.data && IS(reply->assignment, ""));
  } else {
    CHECK(IS(reply->protocol_name, "range") && IS(reply->assignment, "\xfe"));
  }
  visits++;
}

static void on_description(void *context, const stickyrack_description *seen) {
  (void)context;
  CHECK(IS(seen->state, "Stable") && seen->generation == 1 && seen->member_count == 1);
  CHECK(IS(seen->protocol_type, "connect") && !memcmp(seen->leader.data, id, seen->leader.len));
  const stickyrack_member_description *member = seen->members;
  CHECK(IS(member->client_id, "a\0b") && IS(member->client_host, "/::1") && !member->awaited);
  CHECK(IS(member->metadata, "\0\xff") && IS(member->assignment, "\xfe"));
  visits++;
}

static void on_record(void *context, const stickyrack_rebalance_record *record) {
  (void)context;
  CHECK(record->generation == 1 && IS(record->cause, "joined") && IS(record->reason, "new"));
  CHECK(record->started_ms == 10 && record->ended_ms == 20 && record->absent_count == 0);
  visits++;
}

/* Leaves a stable group of one in `group`. */
static void every_field_crosses(void) {
  stickyrack_option delay = {"group.initial.rebalance.delay.ms", "5"};
  OK(stickyrack_coordinator_new(&delay, 1, &group, &error));
  uint64_t at_ms;
  OK(stickyrack_coordinator_poll_timeout(group, &at_ms, &error));
  CHECK(at_ms == STICKYRACK_NEVER);

  stickyrack_named_bytes range = {SPAN("range"), SPAN("\0\xff")};
  stickyrack_join_request join = {
      9, {NONE, SPAN("pod")}, SPAN("a\0b"), SPAN("/::1"), 7000, 9000, SPAN("connect"), &range,
      1, SPAN("new")};
  OK(stickyrack_coordinator_handle_join(group, 10, UINT64_MAX, &join, &error));
  OK(stickyrack_coordinator_handle_timeout(group, 15, &error));
  /* A refused poll loses no answer. */
  FAILS(STICKYRACK_INVALID_INPUT, "null",
        stickyrack_coordinator_poll_replies(group, on_join, NULL, &visits, &error));
  OK(stickyrack_coordinator_poll_replies(group, on_join, on_sync, &visits, &error));

  stickyrack_kafka_error answer;
  OK(stickyrack_coordinator_handle_commit(group, 20, me, 1, false, &answer, &error));
  CHECK(answer == STICKYRACK_KAFKA_REBALANCE_IN_PROGRESS);
  OK(stickyrack_coordinator_handle_commit(group, 20, me, 1, true, &answer, &error));
  CHECK(answer == STICKYRACK_KAFKA_NONE);

  stickyrack_named_bytes share = {me.member_id, SPAN("\xfe")};
  stickyrack_sync_request sync = {me, 1, SPAN("connect"), SPAN("other"), &share, 1};
  OK(stickyrack_coordinator_handle_sync(group, 20, 1, &sync, &error));
  sync.protocol_name = NONE;
  OK(stickyrack_coordinator_handle_sync(group, 20, 2, &sync, &error));
  OK(stickyrack_coordinator_poll_replies(group, on_join, on_sync, &visits, &error));
  OK(stickyrack_coordinator_describe(group, on_description, NULL, &error));
  OK(stickyrack_coordinator_rebalances(group, on_record, NULL, &error));
  CHECK(visits == 5);
}

static void a_copy_can_be_emptied_and_a_damaged_snapshot_is_refused(void) {
  stickyrack_buffer snapshot = {0};
  stickyrack_coordinator copy = {0};
  OK(stickyrack_coordinator_snapshot(group, &snapshot, &error));
  FAILS(STICKYRACK_INVALID_INPUT, "damaged",
        stickyrack_coordinator_restore(snapshot.data, snapshot.len - 1, &copy, &error));
  CHECK(copy.id == 0);
  OK(stickyrack_coordinator_restore(snapshot.data, snapshot.len, &copy, &error));

  stickyrack_kafka_error answers[2];
  OK(stickyrack_coordinator_handle_delete(copy, 30, answers, &error));
  CHECK(answers[0] == STICKYRACK_KAFKA_NON_EMPTY_GROUP);
  stickyrack_identity leavers[] = {{SPAN("old"), SPAN("pod")}, {NONE, SPAN("pod")}};
  OK(stickyrack_coordinator_handle_leave(copy, 30, leavers, 2, NONE, answers, &error));
  CHECK(answers[0] == STICKYRACK_KAFKA_FENCED_INSTANCE_ID && answers[1] == STICKYRACK_KAFKA_NONE);
  stickyrack_coordinator_free(copy);
  stickyrack_buffer_free(&snapshot);
}

static void bad_input_is_named(void) {
  stickyrack_coordinator other;
  stickyrack_kafka_error answer;
  stickyrack_option unknown = {"group.size", "1"};
  FAILS(STICKYRACK_INVALID_OPTION, "group.size",
        stickyrack_coordinator_new(&unknown, 1, &other, &error));
  FAILS(STICKYRACK_INVALID_INPUT, "request",
        stickyrack_coordinator_handle_join(group, 30, 0, NULL, &error));
  FAILS(STICKYRACK_INVALID_INPUT, "answer",
        stickyrack_coordinator_handle_heartbeat(group, 30, me, 1, NULL, &error));
  stickyrack_identity wrong = {SPAN("\xff"), NONE};
  FAILS(STICKYRACK_INVALID_INPUT, "member_id is not UTF-8",
        stickyrack_coordinator_handle_heartbeat(group, 30, wrong, 1, &answer, &error));
  wrong = (stickyrack_identity){me.member_id, {NULL, 3}};
  FAILS(STICKYRACK_INVALID_INPUT, "instance_id is a null pointer",
        stickyrack_coordinator_handle_heartbeat(group, 30, wrong, 1, &answer, &error));
}

static void *beat_until_closed(void *unused) {
  stickyrack_kafka_error answer = STICKYRACK_KAFKA_NONE;
  stickyrack_status status;
  do {
    status = stickyrack_coordinator_handle_heartbeat(group, 30, me, 1, &answer, NULL);
    CHECK(answer == STICKYRACK_KAFKA_NONE);
  } while (status == STICKYRACK_OK);
  CHECK(status == STICKYRACK_CLOSED);
  return unused;
}

static void freeing_under_other_threads_ends_them_with_an_error(void) {
  pthread_t threads[2];
  for (size_t n = 0; n < COUNT(threads); n++) {
    CHECK(!pthread_create(&threads[n], NULL, beat_until_closed, NULL));
  }
  for (int round = 0; round < 200; round++) {
    OK(stickyrack_coordinator_describe(group, on_description, NULL, &error));
  }
  stickyrack_coordinator_free(group);
  for (size_t n = 0; n < COUNT(threads); n++) {
    CHECK(!pthread_join(threads[n], NULL));
  }
  stickyrack_coordinator_free(group);
  FAILS(STICKYRACK_CLOSED, "closed", stickyrack_coordinator_handle_timeout(group, 30, &error));
}

int main(void) {
  every_field_crosses();
  a_copy_can_be_emptied_and_a_damaged_snapshot_is_refused();
  bad_input_is_named();
  freeing_under_other_threads_ends_them_with_an_error();
  stickyrack_buffer_free(&error);
  return 0;
}
