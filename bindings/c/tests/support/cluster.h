/* Members and a coordinator in virtual time, with a driver that checks what every driver relies on.
 * There is one topic. A member finishes one record of each of its partitions every 10 ms. */
#ifndef CLUSTER_H
#define CLUSTER_H

#include "../check.h"

#define SPAN(literal) ((stickyrack_span){(literal), sizeof(literal) - 1})

enum { PARTITIONS = 4, SEATS = 4 };

typedef struct {
  stickyrack_membership membership;
  stickyrack_span instance_id;
  bool is_cut_off, fails_listener, has_ended;
  bool reads[PARTITIONS];
  int64_t next[PARTITIONS];
  /* How many commands of each kind it got. */
  int seen[STICKYRACK_END + 1];
  uint32_t token;
  stickyrack_kafka_error code;
  char text[300];
} consumer;

static consumer consumers[SEATS];
static stickyrack_coordinator coordinator;
static uint64_t now;
static int64_t committed[PARTITIONS], finished[PARTITIONS];
static int64_t repeated;
static char committed_metadata[16];

static inline bool says(stickyrack_span span, const char *expected) {
  return span.len == strlen(expected) && memcmp(span.data, expected, span.len) == 0;
}

static inline void keep(char *place, size_t size, stickyrack_span span) {
  snprintf(place, size, "%.*s", (int)span.len, span.data ? span.data : "");
}

static inline int load(const consumer *it) {
  int count = 0;
  for (int p = 0; p < PARTITIONS; p++) count += it->reads[p];
  return count;
}

static inline void report_progress(consumer *it) {
  stickyrack_position positions[PARTITIONS];
  size_t count = 0;
  for (int p = 0; p < PARTITIONS; p++) {
    if (it->next[p] >= 0) positions[count++] = (stickyrack_position){SPAN("t"), p, it->next[p], -1, {0}};
  }
  OK(stickyrack_membership_handle_progress(it->membership, now, 0, positions, count, &error));
}

static inline void on_join_reply(void *context, const stickyrack_join_reply *reply) {
  consumer *it = &consumers[reply->token % SEATS];
  (void)context;
  if (it->is_cut_off) return;
  OK(stickyrack_membership_handle_join_reply(it->membership, now, reply->token / SEATS, reply, &error));
}

static inline void on_sync_reply(void *context, const stickyrack_sync_reply *reply) {
  consumer *it = &consumers[reply->token % SEATS];
  (void)context;
  if (it->is_cut_off) return;
  OK(stickyrack_membership_handle_sync_reply(it->membership, now, reply->token / SEATS, reply->error,
                                             reply->assignment, &error));
}

typedef struct {
  consumer *asker;
  uint32_t ticket;
} question;

static inline void on_description(void *context, const stickyrack_description *group) {
  question *asked = context;
  OK(stickyrack_membership_handle_describe_reply(asked->asker->membership, now, asked->ticket, 0, group, &error));
}

/* Even partitions are on a broker in rack "a", and odd ones in rack "b". */
static inline void answer_metadata(consumer *it, const stickyrack_command *command) {
  static const int32_t ids[] = {7, 8};
  stickyrack_broker brokers[] = {{7, SPAN("a")}, {8, SPAN("b")}, {9, {0}}};
  stickyrack_partition_metadata partitions[PARTITIONS];
  for (int p = 0; p < PARTITIONS; p++) partitions[p] = (stickyrack_partition_metadata){&ids[p % 2], 1};
  stickyrack_topic_metadata topic = {SPAN("t"), 0, {1}, partitions, PARTITIONS};
  CHECK(command->topic_count == 1 && says(command->topics[0], "t"));
  OK(stickyrack_membership_handle_metadata_reply(it->membership, now, command->ticket, brokers,
                                                 COUNT(brokers), &topic, 1, &error));
}

static inline void answer_offsets(consumer *it, const stickyrack_command *command, stickyrack_kafka_error code) {
  stickyrack_offset_result results[PARTITIONS];
  for (size_t i = 0; i < command->position_count; i++) {
    stickyrack_position position = command->positions[i];
    if (command->kind == STICKYRACK_SEND_COMMIT && code == 0) {
      CHECK(position.offset <= finished[position.partition]);
      committed[position.partition] = position.offset;
      if (position.metadata.data) keep(committed_metadata, sizeof committed_metadata, position.metadata);
    }
    position.offset = committed[position.partition];
    results[i] = (stickyrack_offset_result){position, code};
  }
  OK(stickyrack_membership_handle_offsets_reply(it->membership, now, command->ticket, 0, results,
                                                command->position_count, &error));
}

static inline void send_request(consumer *it, const stickyrack_command *command) {
  stickyrack_identity member = {command->member_id, it->instance_id};
  uint64_t token = (uint64_t)command->ticket * SEATS + (uint64_t)(it - consumers);
  stickyrack_kafka_error code = 0;
  CHECK((command->lane == STICKYRACK_LANE_JOIN) == (command->kind <= STICKYRACK_SEND_SYNC));
  if (it->is_cut_off) {
    OK(stickyrack_membership_handle_failure(it->membership, now, command->ticket, SPAN("no route"), &error));
  } else if (command->kind == STICKYRACK_SEND_JOIN) {
    stickyrack_named_bytes protocol = {command->protocol, command->subscription};
    stickyrack_join_request join = {
        9, member, SPAN("test"), {0}, command->session_timeout_ms, command->rebalance_timeout_ms,
        SPAN("consumer"), &protocol, 1, command->text};
    OK(stickyrack_coordinator_handle_join(coordinator, now, token, &join, &error));
  } else if (command->kind == STICKYRACK_SEND_SYNC) {
    stickyrack_sync_request sync = {member, command->generation, SPAN("consumer"), command->protocol,
                                    command->assignments, command->assignment_count};
    CHECK(!command->must_assign);
    OK(stickyrack_coordinator_handle_sync(coordinator, now, token, &sync, &error));
  } else if (command->kind == STICKYRACK_SEND_HEARTBEAT) {
    OK(stickyrack_coordinator_handle_heartbeat(coordinator, now, member, command->generation, &code, &error));
    OK(stickyrack_membership_handle_reply(it->membership, now, command->ticket, code, &error));
  } else if (command->kind == STICKYRACK_SEND_LEAVE) {
    OK(stickyrack_coordinator_handle_leave(coordinator, now, &member, 1, command->text, &code, &error));
    OK(stickyrack_membership_handle_reply(it->membership, now, command->ticket, code, &error));
  } else if (command->kind == STICKYRACK_SEND_COMMIT) {
    OK(stickyrack_coordinator_handle_commit(coordinator, now, member, command->generation, false, &code, &error));
    answer_offsets(it, command, code);
  } else if (command->kind == STICKYRACK_SEND_OFFSET_FETCH) {
    answer_offsets(it, command, 0);
  } else if (command->kind == STICKYRACK_SEND_METADATA) {
    answer_metadata(it, command);
  } else {
    question asked = {it, command->ticket};
    OK(stickyrack_coordinator_describe(coordinator, on_description, &asked, &error));
  }
}

static inline void on_command(void *context, const stickyrack_command *command) {
  consumer *it = context;
  it->seen[command->kind]++;
  if (command->kind <= STICKYRACK_SEND_DESCRIBE) {
    send_request(it, command);
    return;
  }
  for (size_t i = 0; i < command->position_count; i++) {
    int p = command->positions[i].partition;
    CHECK(says(command->positions[i].topic, "t") && p >= 0 && p < PARTITIONS);
    if (command->kind == STICKYRACK_START) it->reads[p] = true, it->next[p] = command->positions[i].offset;
    if (command->kind == STICKYRACK_HALT) it->reads[p] = false;
    if (command->kind == STICKYRACK_FORGET) it->next[p] = -1;
    if (command->kind == STICKYRACK_JOINED) CHECK(it->reads[p]);
  }
  switch (command->kind) {
  case STICKYRACK_DRAIN:
    report_progress(it);
    OK(stickyrack_membership_handle_drained(it->membership, now, command->ticket, &error));
    break;
  case STICKYRACK_TELL_ASSIGNED:
  case STICKYRACK_TELL_REVOKED:
  case STICKYRACK_TELL_LOST:
    OK(stickyrack_membership_handle_told(it->membership, now, command->ticket, !it->fails_listener, &error));
    break;
  case STICKYRACK_END:
    it->has_ended = true;
    /* fall through */
  case STICKYRACK_COMMITTED:
  case STICKYRACK_LOG:
    it->token = command->token, it->code = command->code;
    keep(it->text, sizeof it->text, command->text);
    break;
  default:
    break;
  }
}

/* No record is skipped, and none is delivered by two members at once. */
static inline void deliver(consumer *it, bool is_taken[PARTITIONS]) {
  for (int p = 0; p < PARTITIONS; p++) {
    if (!it->reads[p]) continue;
    CHECK(!is_taken[p] && it->next[p] <= finished[p]);
    is_taken[p] = true;
    if (it->next[p]++ < finished[p]) repeated++;
    else finished[p]++;
  }
}

static inline void run_for(uint64_t ms) {
  for (uint64_t end = now + ms; now < end; now += 10) {
    bool is_taken[PARTITIONS] = {0};
    OK(stickyrack_coordinator_handle_timeout(coordinator, now, &error));
    OK(stickyrack_coordinator_poll_replies(coordinator, on_join_reply, on_sync_reply, NULL, &error));
    for (consumer *it = consumers; it < consumers + SEATS; it++) {
      uint64_t timeout, deliver_until;
      if (!it->membership.id) continue;
      OK(stickyrack_membership_poll_commands(it->membership, on_command, it, &error));
      OK(stickyrack_membership_poll_times(it->membership, &timeout, &deliver_until, &error));
      if (now < deliver_until) deliver(it, is_taken);
      if (timeout <= now) {
        report_progress(it);
        OK(stickyrack_membership_handle_signal(it->membership, now, STICKYRACK_SIGNAL_TIMEOUT, &error));
      }
    }
  }
}

/* `key` may be NULL. */
static inline consumer *start(int seat, const char *key, const char *value) {
  consumer *it = &consumers[seat];
  stickyrack_option settings[] = {{"session.timeout.ms", "6000"}, {key, value}};
  stickyrack_span topic = SPAN("t");
  *it = (consumer){.next = {-1, -1, -1, -1}};
  if (key && !strcmp(key, "group.instance.id")) it->instance_id = (stickyrack_span){value, strlen(value)};
  OK(stickyrack_membership_new(NULL, 0, &it->membership, &error));
  OK(stickyrack_membership_handle_start(it->membership, now, settings, key ? 2 : 1, &error));
  OK(stickyrack_membership_handle_subscribe(it->membership, now, &topic, 1, &error));
  return it;
}

static inline void send_signal(consumer *it, stickyrack_signal which) {
  OK(stickyrack_membership_handle_signal(it->membership, now, which, &error));
}

/* Runs a test on a new group. */
static inline void in_new_group(void (*test)(void)) {
  stickyrack_option delay = {"group.initial.rebalance.delay.ms", "0"};
  OK(stickyrack_coordinator_new(&delay, 1, &coordinator, &error));
  test();
  for (int seat = 0; seat < SEATS; seat++) stickyrack_membership_free(consumers[seat].membership);
  stickyrack_coordinator_free(coordinator);
  memset(consumers, 0, sizeof consumers);
  memset(committed, 0, sizeof committed);
  memset(finished, 0, sizeof finished);
  repeated = 0;
}

#endif
