/* A driver for the member, in virtual time: one consumer reads, another joins, and the first retires.
 * The library's coordinator and two arrays stand in for a cluster. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stickyrack.h"

enum { PARTITIONS = 2, CONSUMERS = 2, STEP_MS = 5 };

typedef struct {
  const char *name;
  stickyrack_membership member;
  bool delivers[PARTITIONS];
  /* Where its finished records end, or -1. */
  int64_t offsets[PARTITIONS];
} consumer;

static consumer consumers[CONSUMERS] = {{.name = "old"}, {.name = "new"}};
static stickyrack_coordinator coordinator;
static int64_t committed[PARTITIONS];
static stickyrack_buffer error;
static uint64_t now;

static void check(stickyrack_status status) {
  if (status != STICKYRACK_OK) {
    fprintf(stderr, "%s\n", (const char *)error.data);
    exit(1);
  }
}

static stickyrack_span span(const char *text) { return (stickyrack_span){text, strlen(text)}; }

/* The network. A real driver encodes each request, writes it to the connection of its lane, and
 * passes the decoded reply on when it comes. */

static void on_join(void *context, const stickyrack_join_reply *reply) {
  (void)context;
  check(stickyrack_membership_handle_join_reply(consumers[reply->token % CONSUMERS].member, now,
                                                reply->token / CONSUMERS, reply, &error));
}

static void on_sync(void *context, const stickyrack_sync_reply *reply) {
  (void)context;
  check(stickyrack_membership_handle_sync_reply(consumers[reply->token % CONSUMERS].member, now,
                                                reply->token / CONSUMERS, reply->error,
                                                reply->assignment, &error));
}

static void send_request(consumer *it, const stickyrack_command *command) {
  uint32_t ticket = command->ticket;
  uint64_t token = (uint64_t)ticket * CONSUMERS + (uint64_t)(it - consumers);
  stickyrack_identity sender = {.member_id = command->member_id};
  stickyrack_kafka_error code = STICKYRACK_KAFKA_NONE;
  switch (command->kind) {
  case STICKYRACK_SEND_JOIN: {
    stickyrack_named_bytes protocol = {command->protocol, command->subscription};
    stickyrack_join_request join = {
        .version = 9,
        .member = sender,
        .client_id = span(it->name),
        .session_timeout_ms = command->session_timeout_ms,
        .rebalance_timeout_ms = command->rebalance_timeout_ms,
        .protocol_type = span("consumer"),
        .protocols = &protocol,
        .protocol_count = 1,
        .reason = command->text,
    };
    check(stickyrack_coordinator_handle_join(coordinator, now, token, &join, &error));
    return;
  }
  case STICKYRACK_SEND_SYNC: {
    stickyrack_sync_request sync = {
        .member = sender,
        .generation = command->generation,
        .assignments = command->assignments,
        .assignment_count = command->assignment_count,
    };
    check(stickyrack_coordinator_handle_sync(coordinator, now, token, &sync, &error));
    return;
  }
  case STICKYRACK_SEND_METADATA: {
    stickyrack_partition_metadata partitions[PARTITIONS] = {{0}};
    stickyrack_topic_metadata topic = {
        .name = span("orders"), .partitions = partitions, .partition_count = PARTITIONS};
    check(stickyrack_membership_handle_metadata_reply(it->member, now, ticket, NULL, 0, &topic, 1,
                                                      &error));
    return;
  }
  case STICKYRACK_SEND_OFFSET_FETCH: {
    stickyrack_offset_result results[PARTITIONS];
    for (size_t i = 0; i < command->position_count; i++) {
      results[i] = (stickyrack_offset_result){.position = command->positions[i]};
      results[i].position.offset = committed[command->positions[i].partition];
    }
    check(stickyrack_membership_handle_offsets_reply(it->member, now, ticket, code, results,
                                                     command->position_count, &error));
    return;
  }
  case STICKYRACK_SEND_COMMIT:
    check(stickyrack_coordinator_handle_commit(coordinator, now, sender, command->generation, false,
                                               &code, &error));
    for (size_t i = 0; code == STICKYRACK_KAFKA_NONE && i < command->position_count; i++) {
      committed[command->positions[i].partition] = command->positions[i].offset;
    }
    break;
  case STICKYRACK_SEND_HEARTBEAT:
    check(stickyrack_coordinator_handle_heartbeat(coordinator, now, sender, command->generation,
                                                  &code, &error));
    break;
  case STICKYRACK_SEND_LEAVE:
    check(stickyrack_coordinator_handle_leave(coordinator, now, &sender, 1, command->text, &code,
                                              &error));
    break;
  default:
    /* A member carries on when a broker will not describe the group. */
    code = STICKYRACK_KAFKA_GROUP_ID_NOT_FOUND;
  }
  check(stickyrack_membership_handle_reply(it->member, now, ticket, code, &error));
}

/* The driver. It carries commands out in order, and decides nothing. */

static void report_progress(consumer *it) {
  stickyrack_position finished[PARTITIONS];
  for (int32_t p = 0; p < PARTITIONS; p++) {
    finished[p] = (stickyrack_position){span("orders"), p, it->offsets[p], -1, {0}};
  }
  check(stickyrack_membership_handle_progress(it->member, now, 0, finished, PARTITIONS, &error));
}

static void on_command(void *context, const stickyrack_command *command) {
  consumer *it = context;
  for (size_t i = 0; i < command->position_count; i++) {
    int32_t p = command->positions[i].partition;
    if (command->kind == STICKYRACK_START) {
      it->delivers[p] = true;
      it->offsets[p] = command->positions[i].offset;
      printf("%s starts orders-%" PRId32 " at %" PRId64 "\n", it->name, p, it->offsets[p]);
    } else if (command->kind == STICKYRACK_HALT) {
      it->delivers[p] = false;
      printf("%s halts orders-%" PRId32 " at %" PRId64 "\n", it->name, p, it->offsets[p]);
    } else if (command->kind == STICKYRACK_FORGET) {
      it->offsets[p] = -1;
    }
  }
  if (command->kind <= STICKYRACK_SEND_DESCRIBE) {
    send_request(it, command);
  } else if (command->kind == STICKYRACK_DRAIN) {
    /* No record is in hand between two steps. */
    report_progress(it);
    check(stickyrack_membership_handle_drained(it->member, now, command->ticket, &error));
  } else if (command->kind >= STICKYRACK_TELL_ASSIGNED && command->kind <= STICKYRACK_TELL_LOST) {
    check(stickyrack_membership_handle_told(it->member, now, command->ticket, true, &error));
  } else if (command->kind == STICKYRACK_END) {
    printf("%s has ended\n", it->name);
  }
}

static void step(consumer *it) {
  uint64_t timeout, deliver_until;
  check(stickyrack_membership_poll_times(it->member, &timeout, &deliver_until, &error));
  if (now >= timeout) {
    report_progress(it);
    check(stickyrack_membership_handle_signal(it->member, now, STICKYRACK_SIGNAL_TIMEOUT, &error));
  }
  check(stickyrack_membership_poll_commands(it->member, on_command, it, &error));
  check(stickyrack_membership_poll_times(it->member, &timeout, &deliver_until, &error));
  /* The application finishes one record of each partition a second. */
  for (int p = 0; p < PARTITIONS; p++) {
    if (it->delivers[p] && now < deliver_until && now % 1000 == 995) it->offsets[p]++;
  }
}

static void start(consumer *it) {
  stickyrack_span topic = span("orders");
  for (int p = 0; p < PARTITIONS; p++) it->offsets[p] = -1;
  check(stickyrack_membership_handle_start(it->member, now, NULL, 0, &error));
  check(stickyrack_membership_handle_subscribe(it->member, now, &topic, 1, &error));
}

static void run_until(uint64_t end) {
  for (; now < end; now += STEP_MS) {
    check(stickyrack_coordinator_handle_timeout(coordinator, now, &error));
    check(stickyrack_coordinator_poll_replies(coordinator, on_join, on_sync, NULL, &error));
    for (int i = 0; i < CONSUMERS; i++) step(&consumers[i]);
  }
}

int main(void) {
  stickyrack_option delay = {"group.initial.rebalance.delay.ms", "0"};
  check(stickyrack_coordinator_new(&delay, 1, &coordinator, &error));
  for (int i = 0; i < CONSUMERS; i++) {
    check(stickyrack_membership_new(NULL, 0, &consumers[i].member, &error));
  }

  start(&consumers[0]);
  run_until(3000);
  start(&consumers[1]);
  run_until(6000);
  check(stickyrack_membership_handle_signal(consumers[0].member, now, STICKYRACK_SIGNAL_RETIRE,
                                            &error));
  run_until(7000);

  for (int i = 0; i < CONSUMERS; i++) stickyrack_membership_free(consumers[i].member);
  stickyrack_coordinator_free(coordinator);
  stickyrack_buffer_free(&error);
  return 0;
}
