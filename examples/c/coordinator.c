/* A group's life on the coordinator, in virtual time: two members, a failover and a crash. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stickyrack.h"

/* The two arguments of "%.*s". */
#define SHOW(span) (int)(span).len, (span).data

static stickyrack_buffer error;

static void check(stickyrack_status status) {
  if (status != STICKYRACK_OK) {
    fprintf(stderr, "%s\n", (const char *)error.data);
    exit(1);
  }
}

static stickyrack_span span(const char *text) { return (stickyrack_span){text, strlen(text)}; }

typedef char member_id[64];

/* A server would encode the reply and write it to the connection that the token stands for. */
static void on_join(void *context, const stickyrack_join_reply *reply) {
  member_id *ids = context;
  snprintf(ids[reply->token], sizeof(member_id), "%.*s", SHOW(reply->member_id));
  if (reply->member_count > 0) {
    printf("generation %" PRId32 " has %zu members\n", reply->generation, reply->member_count);
  }
}

static void on_sync(void *context, const stickyrack_sync_reply *reply) {
  (void)context;
  printf("request %" PRIu64 " gets %.*s\n", reply->token, SHOW(reply->assignment));
}

static void print_state(void *context, const stickyrack_description *group) {
  (void)context;
  printf("%.*s: ", SHOW(group->state));
}

static void print_cause(void *context, const stickyrack_rebalance_record *record) {
  (void)context;
  if (record->ended_ms == STICKYRACK_NEVER) {
    printf("%.*s by %.*s\n", SHOW(record->cause), SHOW(record->member.instance_id));
  }
}

int main(void) {
  stickyrack_option delay = {"group.initial.rebalance.delay.ms", "1000"};
  stickyrack_coordinator group;
  check(stickyrack_coordinator_new(&delay, 1, &group, &error));

  /* Two static members join. Their answers wait for the initial delay. */
  const char *pods[] = {"pod-0", "pod-1"};
  stickyrack_named_bytes protocol = {span("range"), span("orders")};
  for (uint64_t token = 0; token < 2; token++) {
    stickyrack_join_request join = {
        .version = 9,
        .member.instance_id = span(pods[token]),
        .session_timeout_ms = 10000,
        .rebalance_timeout_ms = 300000,
        .protocol_type = span("consumer"),
        .protocols = &protocol,
        .protocol_count = 1,
    };
    check(stickyrack_coordinator_handle_join(group, 0, token, &join, &error));
  }
  member_id ids[2];
  check(stickyrack_coordinator_handle_timeout(group, 2000, &error));
  check(stickyrack_coordinator_poll_replies(group, on_join, on_sync, ids, &error));

  /* The follower's SyncGroup waits for the leader's, which carries everyone's bytes. */
  stickyrack_identity leader = {.member_id = span(ids[0])};
  stickyrack_named_bytes shares[] = {{span(ids[0]), span("orders-0")},
                                     {span(ids[1]), span("orders-1")}};
  stickyrack_sync_request follow = {.member.member_id = span(ids[1]), .generation = 1};
  stickyrack_sync_request lead = {
      .member = leader, .generation = 1, .assignments = shares, .assignment_count = 2};
  check(stickyrack_coordinator_handle_sync(group, 2000, 3, &follow, &error));
  check(stickyrack_coordinator_handle_sync(group, 2000, 2, &lead, &error));
  check(stickyrack_coordinator_poll_replies(group, on_join, on_sync, ids, &error));

  /* Another server takes over. Only the leader goes on sending heartbeats. */
  stickyrack_buffer snapshot = {0};
  check(stickyrack_coordinator_snapshot(group, &snapshot, &error));
  stickyrack_coordinator_free(group);
  check(stickyrack_coordinator_restore(snapshot.data, snapshot.len, &group, &error));
  check(stickyrack_coordinator_handle_failover(group, 60000, &error));
  for (uint64_t now_ms = 65000; now_ms <= 70000; now_ms += 5000) {
    stickyrack_kafka_error answer;
    check(stickyrack_coordinator_handle_heartbeat(group, now_ms, leader, 1, &answer, &error));
    printf("heartbeat at %" PRIu64 ": error %d\n", now_ms, answer);
  }
  check(stickyrack_coordinator_describe(group, print_state, NULL, &error));
  check(stickyrack_coordinator_rebalances(group, print_cause, NULL, &error));

  stickyrack_coordinator_free(group);
  stickyrack_buffer_free(&snapshot);
  stickyrack_buffer_free(&error);
  return 0;
}
