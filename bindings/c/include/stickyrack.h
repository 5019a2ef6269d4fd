/*
 * stickyrack: Kafka's partition assignors, a group member and the classic group coordinator.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Conventions
 *
 * Errors    A function that can fail returns a stickyrack_status. Its last parameter, `error`,
 *           is NULL or a buffer that gets the message. Other outputs are written only on success.
 * Pointers  A pointer is valid or NULL. NULL is an error, except for an array of no elements and
 *           where a comment allows it. The library keeps no pointer after a call returns.
 *           An output must not overlap an input or another output.
 * Text      Text is UTF-8. It ends in a zero byte unless a length comes with it.
 * Buffers   Results arrive in a stickyrack_buffer that you own, reuse and free.
 * Handles   A handle is a number, passed by value and never reused. After its _free, or if it is
 *           {0}, calls return STICKYRACK_CLOSED.
 * Threads   Any thread may call anything. Calls on one handle take turns, and freeing a handle
 *           lets a running call finish. A buffer is for one thread at a time.
 * Visitors  A visitor runs on the calling thread before the call returns, with no lock held.
 *           Its strings last until it returns. It must not throw or longjmp.
 * Time      `now_ms` is milliseconds on any clock that does not go back. The library has no
 *           clock and starts no thread.
 */

#ifndef STICKYRACK_H
#define STICKYRACK_H

/* Generated from bindings/c/src by `ci/steps/c header`. Do not edit. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * A time that has not come, and is not planned.
 */
#define STICKYRACK_NEVER UINT64_MAX

/**
 * How a call ended. The numbers never change.
 */
typedef enum stickyrack_status {
  STICKYRACK_OK = 0,
  /**
   * An unknown option or value, or one that the strategy cannot honour.
   */
  STICKYRACK_INVALID_OPTION = 1,
  /**
   * A null pointer, text that is not UTF-8, or input that makes no sense.
   */
  STICKYRACK_INVALID_INPUT = 2,
  /**
   * The input is larger than a documented limit.
   */
  STICKYRACK_LIMIT_EXCEEDED = 3,
  /**
   * The handle was freed, or never made.
   */
  STICKYRACK_CLOSED = 4,
  /**
   * A bug in stickyrack. Free the handle: it answers nothing else from now on.
   */
  STICKYRACK_INTERNAL = 5,
} stickyrack_status;

/**
 * What a command asks, with the fields that it fills. The numbers never change.
 *
 * Each STICKYRACK_SEND has a `ticket` and a `lane`. Send it once, to the coordinator, adding the
 * group id and the instance id. Answer with its reply or with `handle_failure`.
 */
typedef enum stickyrack_command_kind {
  /**
   * JoinGroup up to version 9: `member_id`, both timeouts, and the reason in `text`. Offer
   * `protocol` with `subscription` first, then any stock protocols for `topics`.
   */
  STICKYRACK_SEND_JOIN = 1,
  /**
   * SyncGroup: `member_id`, `generation`, `protocol`, and `assignments` or `must_assign`.
   */
  STICKYRACK_SEND_SYNC = 2,
  /**
   * Heartbeat: `member_id`, `generation`.
   */
  STICKYRACK_SEND_HEARTBEAT = 3,
  /**
   * LeaveGroup: `member_id`, and the reason in `text`.
   */
  STICKYRACK_SEND_LEAVE = 4,
  /**
   * OffsetCommit: `member_id`, `generation`, and `positions` sorted by topic.
   */
  STICKYRACK_SEND_COMMIT = 5,
  /**
   * OffsetFetch for `positions`, sorted by topic. Ask for stable offsets, which takes version 7.
   */
  STICKYRACK_SEND_OFFSET_FETCH = 6,
  /**
   * Metadata for `topics`. Create none. Topic ids take version 10.
   */
  STICKYRACK_SEND_METADATA = 7,
  /**
   * DescribeGroups for this group. Instance ids take version 4.
   */
  STICKYRACK_SEND_DESCRIBE = 8,
  /**
   * Close the connection of `lane`, or give up making it: `find_again`. Its requests need no answer.
   */
  STICKYRACK_HANG_UP = 9,
  /**
   * `positions` are assigned, at these committed offsets; with -1 the reset policy applies. The
   * application may seek and pause them. Deliver nothing yet.
   */
  STICKYRACK_HOLD = 10,
  /**
   * Call the listener for `positions`, and answer `ticket` with `handle_told`.
   */
  STICKYRACK_TELL_ASSIGNED = 11,
  /**
   * The same. Each offset is where the finished records end, and commits still succeed.
   */
  STICKYRACK_TELL_REVOKED = 12,
  /**
   * The same. Commits for them fail.
   */
  STICKYRACK_TELL_LOST = 13,
  /**
   * Begin to deliver `positions`. A seek since STICKYRACK_HOLD overrules the offset.
   */
  STICKYRACK_START = 14,
  /**
   * Deliver no further record of `positions`, from a buffer either: `is_lost`.
   */
  STICKYRACK_HALT = 15,
  /**
   * Wait until no record of `positions` is in hand, report progress, and answer `ticket` with
   * `handle_drained`. Several may be open.
   */
  STICKYRACK_DRAIN = 16,
  /**
   * `positions` are no longer assigned. Drop their seeks and buffers, and report no more progress.
   */
  STICKYRACK_FORGET = 17,
  /**
   * The commit that carried `token` has ended with `code`.
   */
  STICKYRACK_COMMITTED = 18,
  /**
   * A join begins, for the reason in `text`.
   */
  STICKYRACK_REBALANCING = 19,
  /**
   * This member has assigned the group: log `stickyrack_membership_report`.
   */
  STICKYRACK_LED = 20,
  /**
   * A round has ended: `member_id`, `generation`, `leader`, `protocol`, and in `positions` all
   * that the member reads.
   */
  STICKYRACK_JOINED = 21,
  /**
   * The member has its share, and no further round is due for it.
   */
  STICKYRACK_SETTLED = 22,
  /**
   * A line for the log: `text`, `is_warning`.
   */
  STICKYRACK_LOG = 23,
  /**
   * It holds nothing and has left the group, as a subscription to no topics asked.
   */
  STICKYRACK_LEFT = 24,
  /**
   * The last command. If the member ended by itself, `text` is not null, and with `code` says why.
   */
  STICKYRACK_END = 25,
  /**
   * Look up the end offsets of `positions`, which need not be assigned, and answer with one
   * `handle_ends` or not at all. Only under `balance=load`, once a window.
   */
  STICKYRACK_MEASURE = 26,
} stickyrack_command_kind;

/**
 * A broker answers one connection's requests in order, and holds JoinGroup and SyncGroup until the
 * others are ready. So each lane is a connection of its own, which no fetch shares.
 */
typedef enum stickyrack_lane {
  /**
   * Everything but JoinGroup and SyncGroup. Several requests may be in flight.
   */
  STICKYRACK_LANE_PROMPT = 0,
  /**
   * JoinGroup and SyncGroup. The client's own request timeout must not apply.
   */
  STICKYRACK_LANE_JOIN = 1,
} stickyrack_lane;

/**
 * One setting and its value, as text. An assignor's are `strategy`, `locality`, `spread`,
 * `balance`, `costs`, `load_window_ms`, `weight` and `host`; docs/options.md explains them.
 */
typedef struct stickyrack_option {
  const char *key;
  const char *value;
} stickyrack_option;

/**
 * Bytes or text that the library wrote and the caller owns. Start it as `{0}`, pass it to any
 * number of calls, each of which replaces its content and reuses its memory, and end it with
 * `stickyrack_buffer_free`. Do not write to its fields.
 */
typedef struct stickyrack_buffer {
  /**
   * `len` bytes and then a zero, so text is a C string. NULL until something is written.
   */
  uint8_t *data;
  size_t len;
  size_t capacity;
} stickyrack_buffer;

/**
 * One consumer's assignor: its options, what it last held, and what it remembers as a leader.
 */
typedef struct stickyrack_assignor {
  uint64_t id;
} stickyrack_assignor;

/**
 * One partition of a topic.
 */
typedef struct stickyrack_partition {
  const char *topic;
  int32_t partition;
} stickyrack_partition;

typedef void (*stickyrack_stat_visitor)(void *context, const char *name, double value);

typedef void (*stickyrack_partition_visitor)(void *context, const char *topic, int32_t partition);

/**
 * One group's coordinator: Kafka's classic group protocol as a state machine.
 */
typedef struct stickyrack_coordinator {
  uint64_t id;
} stickyrack_coordinator;

/**
 * Borrowed text or bytes with no zero at the end, so it can point into a request as it arrived.
 * `{0}` is null where Kafka allows null, and otherwise empty.
 */
typedef struct stickyrack_span {
  const char *data;
  size_t len;
} stickyrack_span;

/**
 * Who sends a request. `member_id` is empty until the coordinator has given one.
 */
typedef struct stickyrack_identity {
  struct stickyrack_span member_id;
  struct stickyrack_span instance_id;
} stickyrack_identity;

/**
 * A protocol's name and metadata, or a member's id and assignment.
 */
typedef struct stickyrack_named_bytes {
  struct stickyrack_span name;
  struct stickyrack_span bytes;
} stickyrack_named_bytes;

/**
 * JoinGroup.
 */
typedef struct stickyrack_join_request {
  /**
   * From 4, a new dynamic member must first fetch an id. From 9, `skip_assignment` is known.
   */
  int16_t version;
  struct stickyrack_identity member;
  struct stickyrack_span client_id;
  struct stickyrack_span client_host;
  int32_t session_timeout_ms;
  /**
   * Negative, as in version 0, means the session timeout.
   */
  int32_t rebalance_timeout_ms;
  struct stickyrack_span protocol_type;
  /**
   * In order of preference.
   */
  const struct stickyrack_named_bytes *protocols;
  size_t protocol_count;
  struct stickyrack_span reason;
} stickyrack_join_request;

/**
 * SyncGroup. The protocol's type and name are checked unless they are null.
 */
typedef struct stickyrack_sync_request {
  struct stickyrack_identity member;
  int32_t generation;
  struct stickyrack_span protocol_type;
  struct stickyrack_span protocol_name;
  /**
   * From the leader.
   */
  const struct stickyrack_named_bytes *assignments;
  size_t assignment_count;
} stickyrack_sync_request;

/**
 * One of Kafka's error codes. It is an answer for the client, not a failure of the call.
 */
typedef int16_t stickyrack_kafka_error;

/**
 * A member as its leader sees it.
 */
typedef struct stickyrack_joined_member {
  struct stickyrack_identity member;
  struct stickyrack_span metadata;
} stickyrack_joined_member;

/**
 * The answer to the JoinGroup that carried `token`.
 */
typedef struct stickyrack_join_reply {
  uint64_t token;
  stickyrack_kafka_error error;
  int32_t generation;
  struct stickyrack_span protocol_type;
  struct stickyrack_span protocol_name;
  struct stickyrack_span leader;
  /**
   * The leader is a static member that returned to a stable group, and must not assign.
   */
  bool skip_assignment;
  struct stickyrack_span member_id;
  /**
   * None but for the leader.
   */
  const struct stickyrack_joined_member *members;
  size_t member_count;
} stickyrack_join_reply;

typedef void (*stickyrack_join_visitor)(void *context, const struct stickyrack_join_reply *reply);

/**
 * The answer to the SyncGroup that carried `token`.
 */
typedef struct stickyrack_sync_reply {
  uint64_t token;
  stickyrack_kafka_error error;
  struct stickyrack_span protocol_type;
  struct stickyrack_span protocol_name;
  struct stickyrack_span assignment;
} stickyrack_sync_reply;

typedef void (*stickyrack_sync_visitor)(void *context, const struct stickyrack_sync_reply *reply);

/**
 * A member at one moment.
 */
typedef struct stickyrack_member_description {
  struct stickyrack_identity member;
  struct stickyrack_span client_id;
  struct stickyrack_span client_host;
  /**
   * Empty unless the group is stable, as in Kafka.
   */
  struct stickyrack_span metadata;
  struct stickyrack_span assignment;
  /**
   * The join phase is waiting for this member.
   */
  bool awaited;
} stickyrack_member_description;

/**
 * A group at one moment.
 */
typedef struct stickyrack_description {
  /**
   * Empty, PreparingRebalance, CompletingRebalance, Stable or Dead.
   */
  struct stickyrack_span state;
  int32_t generation;
  struct stickyrack_span protocol_type;
  struct stickyrack_span protocol_name;
  struct stickyrack_span leader;
  /**
   * Oldest first.
   */
  const struct stickyrack_member_description *members;
  size_t member_count;
} stickyrack_description;

typedef void (*stickyrack_description_visitor)(void *context,
                                               const struct stickyrack_description *group);

/**
 * Who caused the rebalance that leads to `generation`, and why.
 */
typedef struct stickyrack_rebalance_record {
  int32_t generation;
  struct stickyrack_span cause;
  struct stickyrack_identity member;
  struct stickyrack_span client_id;
  struct stickyrack_span reason;
  uint64_t started_ms;
  /**
   * STICKYRACK_NEVER while it runs, or if the next one cut it short.
   */
  uint64_t ended_ms;
  /**
   * The ids of the members that it waited for in vain.
   */
  const struct stickyrack_span *absent;
  size_t absent_count;
} stickyrack_rebalance_record;

typedef void (*stickyrack_rebalance_visitor)(void *context,
                                             const struct stickyrack_rebalance_record *record);

/**
 * A member, as the leader's JoinGroup response lists it.
 */
typedef struct stickyrack_member {
  const char *id;
  /**
   * NULL unless the member is static.
   */
  const char *instance_id;
  const uint8_t *subscription;
  size_t subscription_len;
} stickyrack_member;

typedef void (*stickyrack_topic_visitor)(void *context, const char *topic);

/**
 * The racks of one partition's replicas: the preferred leader's first, NULL where unknown.
 */
typedef struct stickyrack_replicas {
  const char *const *racks;
  size_t count;
} stickyrack_replicas;

/**
 * A topic's metadata.
 */
typedef struct stickyrack_topic {
  const char *name;
  size_t partition_count;
  /**
   * One for each partition, or NULL to assign the topic without racks.
   */
  const struct stickyrack_replicas *replicas;
} stickyrack_topic;

/**
 * One consumer's membership of a group, as a state machine: session, joins, handovers and commits.
 */
typedef struct stickyrack_membership {
  uint64_t id;
} stickyrack_membership;

/**
 * A partition, with the offset of the next record to read where that matters.
 */
typedef struct stickyrack_position {
  struct stickyrack_span topic;
  int32_t partition;
  /**
   * -1 for none.
   */
  int64_t offset;
  /**
   * -1 for none.
   */
  int32_t leader_epoch;
  /**
   * Null but in the application's own commits.
   */
  struct stickyrack_span metadata;
} stickyrack_position;

/**
 * One command. The fields that its kind does not name are zero. Later releases may add fields.
 */
typedef struct stickyrack_command {
  enum stickyrack_command_kind kind;
  /**
   * Ties an answer to this command. A late or second answer is ignored.
   */
  uint32_t ticket;
  enum stickyrack_lane lane;
  struct stickyrack_span member_id;
  int32_t generation;
  const struct stickyrack_position *positions;
  size_t position_count;
  const struct stickyrack_span *topics;
  size_t topic_count;
  struct stickyrack_span protocol;
  struct stickyrack_span subscription;
  int32_t session_timeout_ms;
  int32_t rebalance_timeout_ms;
  const struct stickyrack_named_bytes *assignments;
  size_t assignment_count;
  struct stickyrack_span leader;
  struct stickyrack_span text;
  uint32_t token;
  stickyrack_kafka_error code;
  /**
   * This member leads under a stock protocol. Run that assignor, on the members of the last
   * JoinGroup and the last metadata.
   */
  bool must_assign;
  /**
   * The next connection starts by asking a broker that is known to answer where the coordinator is.
   */
  bool find_again;
  /**
   * Others may be reading already, so cut a batch short if the client can.
   */
  bool is_lost;
  bool is_warning;
} stickyrack_command;

typedef void (*stickyrack_command_visitor)(void *context, const struct stickyrack_command *command);

/**
 * An event that carries nothing.
 */
typedef uint32_t stickyrack_signal;

/**
 * One partition in the answer to OffsetFetch or OffsetCommit.
 */
typedef struct stickyrack_offset_result {
  struct stickyrack_position position;
  stickyrack_kafka_error error;
} stickyrack_offset_result;

/**
 * A broker in the answer to Metadata.
 */
typedef struct stickyrack_broker {
  int32_t id;
  struct stickyrack_span rack;
} stickyrack_broker;

/**
 * The brokers that hold a partition, the preferred leader first.
 */
typedef struct stickyrack_partition_metadata {
  const int32_t *replicas;
  size_t replica_count;
} stickyrack_partition_metadata;

/**
 * A topic in the answer to Metadata.
 */
typedef struct stickyrack_topic_metadata {
  struct stickyrack_span name;
  stickyrack_kafka_error error;
  /**
   * All zero if the broker gives none.
   */
  uint8_t id[16];
  /**
   * In order of their numbers, which need not be the broker's order.
   */
  const struct stickyrack_partition_metadata *partitions;
  size_t partition_count;
} stickyrack_topic_metadata;

#define STICKYRACK_KAFKA_UNKNOWN_SERVER_ERROR -1

#define STICKYRACK_KAFKA_NONE 0

#define STICKYRACK_KAFKA_COORDINATOR_NOT_AVAILABLE 15

#define STICKYRACK_KAFKA_ILLEGAL_GENERATION 22

#define STICKYRACK_KAFKA_INCONSISTENT_GROUP_PROTOCOL 23

#define STICKYRACK_KAFKA_UNKNOWN_MEMBER_ID 25

#define STICKYRACK_KAFKA_INVALID_SESSION_TIMEOUT 26

#define STICKYRACK_KAFKA_REBALANCE_IN_PROGRESS 27

#define STICKYRACK_KAFKA_NON_EMPTY_GROUP 68

#define STICKYRACK_KAFKA_GROUP_ID_NOT_FOUND 69

#define STICKYRACK_KAFKA_MEMBER_ID_REQUIRED 79

#define STICKYRACK_KAFKA_GROUP_MAX_SIZE_REACHED 81

#define STICKYRACK_KAFKA_FENCED_INSTANCE_ID 82

/**
 * The time that `stickyrack_membership_poll_times` gave has come. Early is harmless.
 */
#define STICKYRACK_SIGNAL_TIMEOUT 1

/**
 * The application asks for a rebalance.
 */
#define STICKYRACK_SIGNAL_REJOIN 2

/**
 * Rejoin as one that wants nothing, read on until the partitions are revoked, then leave and end.
 */
#define STICKYRACK_SIGNAL_RETIRE 3

/**
 * Hand everything over and end. A static member keeps its place for a session.
 */
#define STICKYRACK_SIGNAL_STOP 4

/**
 * The application puts the generation into transactions. From now on the member joins only with
 * no record in hand, and delivers nothing during a join.
 */
#define STICKYRACK_SIGNAL_TRANSACTIONAL 5

/**
 * Topics may have changed: a fetch met an unknown topic or an offset out of range.
 */
#define STICKYRACK_SIGNAL_DOUBT 6

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The library's version, such as "0.1.0". The string is static.
 */
const char *stickyrack_version(void);

/**
 * Assigns one group. `group` is a group file's JSON text, and `result` gets what
 * `stickyrack assign --json` prints.
 */
enum stickyrack_status stickyrack_assign(const char *group,
                                         size_t group_len,
                                         const struct stickyrack_option *options,
                                         size_t option_count,
                                         struct stickyrack_buffer *result,
                                         struct stickyrack_buffer *error);

/**
 * Makes an assignor. Keep one for each consumer, for as long as the consumer lives.
 * `host` defaults to this machine's host name.
 */
enum stickyrack_status stickyrack_assignor_new(const struct stickyrack_option *options,
                                               size_t option_count,
                                               struct stickyrack_assignor *assignor,
                                               struct stickyrack_buffer *error);

/**
 * Frees an assignor. A second call does nothing.
 */
void stickyrack_assignor_free(struct stickyrack_assignor assignor);

/**
 * Writes this member's protocol metadata for JoinGroup. `owned` is what it is consuming now:
 * nothing, if it gave everything up to join. `rack` may be NULL.
 */
enum stickyrack_status stickyrack_assignor_subscription(struct stickyrack_assignor assignor,
                                                        const char *const *topics,
                                                        size_t topic_count,
                                                        const char *rack,
                                                        const struct stickyrack_partition *owned,
                                                        size_t owned_count,
                                                        struct stickyrack_buffer *subscription,
                                                        struct stickyrack_buffer *error);

/**
 * Call this after every SyncGroup, with the assignment that it returned. If it sets `must_rejoin`,
 * other members wait for this one: join again, even with nothing to revoke.
 */
enum stickyrack_status stickyrack_assignor_on_assignment(struct stickyrack_assignor assignor,
                                                         int32_t generation,
                                                         const uint8_t *assignment,
                                                         size_t assignment_len,
                                                         uint64_t now_ms,
                                                         bool *must_rejoin,
                                                         struct stickyrack_buffer *error);

/**
 * Calls `visit` with the name and value of each counter, such as "rebalance-total".
 */
enum stickyrack_status stickyrack_assignor_stats(struct stickyrack_assignor assignor,
                                                 uint64_t now_ms,
                                                 stickyrack_stat_visitor visit,
                                                 void *context,
                                                 struct stickyrack_buffer *error);

/**
 * Calls `visit` for each partition in an assignment's bytes, or for none if they are damaged.
 */
enum stickyrack_status stickyrack_read_assignment(const uint8_t *assignment,
                                                  size_t assignment_len,
                                                  stickyrack_partition_visitor visit,
                                                  void *context,
                                                  struct stickyrack_buffer *error);

/**
 * Frees a buffer's memory and resets it to `{0}`. NULL, or a second call, does nothing.
 */
void stickyrack_buffer_free(struct stickyrack_buffer *buffer);

/**
 * Makes an empty group. `settings` has Kafka's own keys, such as `group.max.size`.
 */
enum stickyrack_status stickyrack_coordinator_new(const struct stickyrack_option *settings,
                                                  size_t setting_count,
                                                  struct stickyrack_coordinator *coordinator,
                                                  struct stickyrack_buffer *error);

/**
 * Makes a group that goes on exactly where a snapshot was taken. A damaged snapshot is
 * STICKYRACK_INVALID_INPUT.
 */
enum stickyrack_status stickyrack_coordinator_restore(const uint8_t *snapshot,
                                                      size_t snapshot_len,
                                                      struct stickyrack_coordinator *coordinator,
                                                      struct stickyrack_buffer *error);

/**
 * Frees a coordinator. A second call does nothing.
 */
void stickyrack_coordinator_free(struct stickyrack_coordinator coordinator);

/**
 * JoinGroup, answered through `stickyrack_coordinator_poll_replies` under `token`.
 */
enum stickyrack_status stickyrack_coordinator_handle_join(struct stickyrack_coordinator coordinator,
                                                          uint64_t now_ms,
                                                          uint64_t token,
                                                          const struct stickyrack_join_request *request,
                                                          struct stickyrack_buffer *error);

/**
 * SyncGroup, answered through `stickyrack_coordinator_poll_replies` under `token`.
 */
enum stickyrack_status stickyrack_coordinator_handle_sync(struct stickyrack_coordinator coordinator,
                                                          uint64_t now_ms,
                                                          uint64_t token,
                                                          const struct stickyrack_sync_request *request,
                                                          struct stickyrack_buffer *error);

/**
 * Heartbeat. It allocates nothing, unless a deadline has passed and the group changes.
 */
enum stickyrack_status stickyrack_coordinator_handle_heartbeat(struct stickyrack_coordinator coordinator,
                                                               uint64_t now_ms,
                                                               struct stickyrack_identity member,
                                                               int32_t generation,
                                                               stickyrack_kafka_error *answer,
                                                               struct stickyrack_buffer *error);

/**
 * Whether an OffsetCommit, or with `transactional` a TxnOffsetCommit, may be stored.
 */
enum stickyrack_status stickyrack_coordinator_handle_commit(struct stickyrack_coordinator coordinator,
                                                            uint64_t now_ms,
                                                            struct stickyrack_identity member,
                                                            int32_t generation,
                                                            bool transactional,
                                                            stickyrack_kafka_error *answer,
                                                            struct stickyrack_buffer *error);

/**
 * LeaveGroup. `answers` gets a code for each member. An empty member id goes by instance id.
 */
enum stickyrack_status stickyrack_coordinator_handle_leave(struct stickyrack_coordinator coordinator,
                                                           uint64_t now_ms,
                                                           const struct stickyrack_identity *members,
                                                           size_t member_count,
                                                           struct stickyrack_span reason,
                                                           stickyrack_kafka_error *answers,
                                                           struct stickyrack_buffer *error);

/**
 * DeleteGroups: an empty group becomes dead.
 */
enum stickyrack_status stickyrack_coordinator_handle_delete(struct stickyrack_coordinator coordinator,
                                                            uint64_t now_ms,
                                                            stickyrack_kafka_error *answer,
                                                            struct stickyrack_buffer *error);

/**
 * Acts on every deadline up to `now_ms`. Every request does this first.
 */
enum stickyrack_status stickyrack_coordinator_handle_timeout(struct stickyrack_coordinator coordinator,
                                                             uint64_t now_ms,
                                                             struct stickyrack_buffer *error);

/**
 * Takes over after a restore: deadlines start again, and waiting tokens are forgotten.
 */
enum stickyrack_status stickyrack_coordinator_handle_failover(struct stickyrack_coordinator coordinator,
                                                              uint64_t now_ms,
                                                              struct stickyrack_buffer *error);

/**
 * Takes the answers that are ready, and visits them in order. Call it after every request.
 */
enum stickyrack_status stickyrack_coordinator_poll_replies(struct stickyrack_coordinator coordinator,
                                                           stickyrack_join_visitor visit_join,
                                                           stickyrack_sync_visitor visit_sync,
                                                           void *context,
                                                           struct stickyrack_buffer *error);

/**
 * When to call `stickyrack_coordinator_handle_timeout`, or STICKYRACK_NEVER.
 */
enum stickyrack_status stickyrack_coordinator_poll_timeout(struct stickyrack_coordinator coordinator,
                                                           uint64_t *at_ms,
                                                           struct stickyrack_buffer *error);

/**
 * Visits a description of the group, once.
 */
enum stickyrack_status stickyrack_coordinator_describe(struct stickyrack_coordinator coordinator,
                                                       stickyrack_description_visitor visit,
                                                       void *context,
                                                       struct stickyrack_buffer *error);

/**
 * Visits the latest 64 rebalances, oldest first.
 */
enum stickyrack_status stickyrack_coordinator_rebalances(struct stickyrack_coordinator coordinator,
                                                         stickyrack_rebalance_visitor visit,
                                                         void *context,
                                                         struct stickyrack_buffer *error);

/**
 * Writes the whole state, which any language and any later release can restore.
 */
enum stickyrack_status stickyrack_coordinator_snapshot(struct stickyrack_coordinator coordinator,
                                                       struct stickyrack_buffer *snapshot,
                                                       struct stickyrack_buffer *error);

/**
 * Calls `visit` once for each topic that any member subscribes to, in order. The leader needs
 * metadata for all of them before it assigns, and must rejoin when one of them grows.
 */
enum stickyrack_status stickyrack_subscribed_topics(const struct stickyrack_member *members,
                                                    size_t member_count,
                                                    stickyrack_topic_visitor visit,
                                                    void *context,
                                                    struct stickyrack_buffer *error);

/**
 * The leader's step. `assignments` is an array of `member_count` buffers, and each gets the
 * SyncGroup bytes of the member at its position. A member whose subscription cannot be read
 * gets an empty assignment and a warning in the report.
 */
enum stickyrack_status stickyrack_assignor_assign(struct stickyrack_assignor assignor,
                                                  const struct stickyrack_topic *topics,
                                                  size_t topic_count,
                                                  const struct stickyrack_member *members,
                                                  size_t member_count,
                                                  uint64_t now_ms,
                                                  struct stickyrack_buffer *assignments,
                                                  struct stickyrack_buffer *error);

/**
 * Writes one line for the log about the latest `stickyrack_assignor_assign`, which the caller
 * measured at `elapsed_ms`. Log it as a warning if `has_warnings`.
 */
enum stickyrack_status stickyrack_assignor_report(struct stickyrack_assignor assignor,
                                                  double elapsed_ms,
                                                  struct stickyrack_buffer *line,
                                                  bool *has_warnings,
                                                  struct stickyrack_buffer *error);

/**
 * Writes the input of the latest `stickyrack_assignor_assign` as a group file, for replay.
 */
enum stickyrack_status stickyrack_assignor_group_file(struct stickyrack_assignor assignor,
                                                      struct stickyrack_buffer *group,
                                                      struct stickyrack_buffer *error);

/**
 * Visits the member's commands in order, until it has none. Call it after every event, from one
 * thread at a time. The visitor may pass events to the member, whose commands then come in this
 * same call, and may free it.
 */
enum stickyrack_status stickyrack_membership_poll_commands(struct stickyrack_membership membership,
                                                           stickyrack_command_visitor visit,
                                                           void *context,
                                                           struct stickyrack_buffer *error);

/**
 * Begins a life. It comes first, and may come again after STICKYRACK_END. `settings` has Kafka's
 * own keys, such as `session.timeout.ms`; docs/member.md lists them.
 */
enum stickyrack_status stickyrack_membership_handle_start(struct stickyrack_membership membership,
                                                          uint64_t now_ms,
                                                          const struct stickyrack_option *settings,
                                                          size_t setting_count,
                                                          struct stickyrack_buffer *error);

/**
 * The topics to read from now on. With none, the member hands everything over, leaves the group,
 * and waits for another subscription.
 */
enum stickyrack_status stickyrack_membership_handle_subscribe(struct stickyrack_membership membership,
                                                              uint64_t now_ms,
                                                              const struct stickyrack_span *topics,
                                                              size_t topic_count,
                                                              struct stickyrack_buffer *error);

/**
 * One of the STICKYRACK_SIGNAL events.
 */
enum stickyrack_status stickyrack_membership_handle_signal(struct stickyrack_membership membership,
                                                           uint64_t now_ms,
                                                           stickyrack_signal signal,
                                                           struct stickyrack_buffer *error);

/**
 * How far the application has got. Call it just before a timeout, `handle_drained` and
 * `handle_commit_finished`. `silent_ms` is for how long the application has given no sign of life:
 * 0 while it waits for records. `finished` says where a successor should start; positions that
 * have not changed may be left out.
 */
enum stickyrack_status stickyrack_membership_handle_progress(struct stickyrack_membership membership,
                                                             uint64_t now_ms,
                                                             uint64_t silent_ms,
                                                             const struct stickyrack_position *finished,
                                                             size_t finished_count,
                                                             struct stickyrack_buffer *error);

/**
 * Commits what is finished now. STICKYRACK_COMMITTED answers under `token`, unless that is 0.
 */
enum stickyrack_status stickyrack_membership_handle_commit_finished(struct stickyrack_membership membership,
                                                                    uint64_t now_ms,
                                                                    uint32_t token,
                                                                    struct stickyrack_buffer *error);

/**
 * The application's own commit. STICKYRACK_COMMITTED answers under `token`.
 */
enum stickyrack_status stickyrack_membership_handle_commit(struct stickyrack_membership membership,
                                                           uint64_t now_ms,
                                                           uint32_t token,
                                                           const struct stickyrack_position *offsets,
                                                           size_t offset_count,
                                                           struct stickyrack_buffer *error);

/**
 * Answers STICKYRACK_MEASURE with each end offset that was found.
 */
enum stickyrack_status stickyrack_membership_handle_ends(struct stickyrack_membership membership,
                                                         uint64_t now_ms,
                                                         const struct stickyrack_position *ends,
                                                         size_t end_count,
                                                         struct stickyrack_buffer *error);

/**
 * Answers STICKYRACK_DRAIN: no record of its partitions is in hand any more.
 */
enum stickyrack_status stickyrack_membership_handle_drained(struct stickyrack_membership membership,
                                                            uint64_t now_ms,
                                                            uint32_t ticket,
                                                            struct stickyrack_buffer *error);

/**
 * Answers a STICKYRACK_TELL command: the listener has ended. Bringing its failure to the
 * application is the driver's job.
 */
enum stickyrack_status stickyrack_membership_handle_told(struct stickyrack_membership membership,
                                                         uint64_t now_ms,
                                                         uint32_t ticket,
                                                         bool succeeded,
                                                         struct stickyrack_buffer *error);

/**
 * Makes a membership, with the assignor's options. Keep one for each consumer, for as long as the
 * consumer lives.
 */
enum stickyrack_status stickyrack_membership_new(const struct stickyrack_option *options,
                                                 size_t option_count,
                                                 struct stickyrack_membership *membership,
                                                 struct stickyrack_buffer *error);

/**
 * Frees a membership, and tells the group nothing: stop it first. A second call does nothing.
 */
void stickyrack_membership_free(struct stickyrack_membership membership);

/**
 * Read both after every event. `timeout_ms` is when to report progress and signal a timeout, or
 * STICKYRACK_NEVER. A record may be delivered only while the time is below `deliver_until_ms`.
 */
enum stickyrack_status stickyrack_membership_poll_times(struct stickyrack_membership membership,
                                                        uint64_t *timeout_ms,
                                                        uint64_t *deliver_until_ms,
                                                        struct stickyrack_buffer *error);

/**
 * The member id and the generation, for a transaction. The generation is -1 outside the group,
 * and cannot be trusted while `is_joining`.
 */
enum stickyrack_status stickyrack_membership_identity(struct stickyrack_membership membership,
                                                      struct stickyrack_buffer *member_id,
                                                      int32_t *generation,
                                                      bool *is_joining,
                                                      struct stickyrack_buffer *error);

/**
 * After STICKYRACK_LED, writes one line for the log. `elapsed_ms` is how long the event before it
 * took. Log it as a warning if `has_warnings`.
 */
enum stickyrack_status stickyrack_membership_report(struct stickyrack_membership membership,
                                                    double elapsed_ms,
                                                    struct stickyrack_buffer *line,
                                                    bool *has_warnings,
                                                    struct stickyrack_buffer *error);

/**
 * After STICKYRACK_LED, writes the group that it assigned as a group file, for replay.
 */
enum stickyrack_status stickyrack_membership_group_file(struct stickyrack_membership membership,
                                                        struct stickyrack_buffer *group,
                                                        struct stickyrack_buffer *error);

/**
 * Calls `visit` with the name and value of each counter, such as "rebalance-total".
 */
enum stickyrack_status stickyrack_membership_stats(struct stickyrack_membership membership,
                                                   uint64_t now_ms,
                                                   stickyrack_stat_visitor visit,
                                                   void *context,
                                                   struct stickyrack_buffer *error);

/**
 * Calls `visit` with each metric, named as in a Prometheus scrape: `stickyrack_partitions_held`, or
 * `stickyrack_rebalances_total{cause="started"}`.
 */
enum stickyrack_status stickyrack_membership_metrics(struct stickyrack_membership membership,
                                                     uint64_t now_ms,
                                                     stickyrack_stat_visitor visit,
                                                     void *context,
                                                     struct stickyrack_buffer *error);

/**
 * The answer to Heartbeat or LeaveGroup, or one code for a whole OffsetCommit. Also the error of
 * any request for which the broker refused to name the coordinator or to authenticate.
 */
enum stickyrack_status stickyrack_membership_handle_reply(struct stickyrack_membership membership,
                                                          uint64_t now_ms,
                                                          uint32_t ticket,
                                                          stickyrack_kafka_error code,
                                                          struct stickyrack_buffer *error);

/**
 * The answer to JoinGroup, with or without an error. Its `token` is not read.
 */
enum stickyrack_status stickyrack_membership_handle_join_reply(struct stickyrack_membership membership,
                                                               uint64_t now_ms,
                                                               uint32_t ticket,
                                                               const struct stickyrack_join_reply *reply,
                                                               struct stickyrack_buffer *error);

/**
 * The answer to SyncGroup.
 */
enum stickyrack_status stickyrack_membership_handle_sync_reply(struct stickyrack_membership membership,
                                                               uint64_t now_ms,
                                                               uint32_t ticket,
                                                               stickyrack_kafka_error code,
                                                               struct stickyrack_span assignment,
                                                               struct stickyrack_buffer *error);

/**
 * The answer to OffsetFetch or OffsetCommit. `code` is the top-level error, if the version has
 * one. For a commit, partitions without an error may be left out.
 */
enum stickyrack_status stickyrack_membership_handle_offsets_reply(struct stickyrack_membership membership,
                                                                  uint64_t now_ms,
                                                                  uint32_t ticket,
                                                                  stickyrack_kafka_error code,
                                                                  const struct stickyrack_offset_result *results,
                                                                  size_t result_count,
                                                                  struct stickyrack_buffer *error);

/**
 * The answer to Metadata.
 */
enum stickyrack_status stickyrack_membership_handle_metadata_reply(struct stickyrack_membership membership,
                                                                   uint64_t now_ms,
                                                                   uint32_t ticket,
                                                                   const struct stickyrack_broker *brokers,
                                                                   size_t broker_count,
                                                                   const struct stickyrack_topic_metadata *topics,
                                                                   size_t topic_count,
                                                                   struct stickyrack_buffer *error);

/**
 * The answer to DescribeGroups, with its one group's error. Only `state` is read, and each
 * member's ids, `metadata` and `assignment`.
 */
enum stickyrack_status stickyrack_membership_handle_describe_reply(struct stickyrack_membership membership,
                                                                   uint64_t now_ms,
                                                                   uint32_t ticket,
                                                                   stickyrack_kafka_error code,
                                                                   const struct stickyrack_description *group,
                                                                   struct stickyrack_buffer *error);

/**
 * A request got no answer, for whatever cause. `cause` goes into the log.
 */
enum stickyrack_status stickyrack_membership_handle_failure(struct stickyrack_membership membership,
                                                            uint64_t now_ms,
                                                            uint32_t ticket,
                                                            struct stickyrack_span cause,
                                                            struct stickyrack_buffer *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* STICKYRACK_H */
