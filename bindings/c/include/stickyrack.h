/*
 * stickyrack: Kafka's partition assignors and the classic group coordinator.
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
 * One setting: `strategy`, `locality`, `spread` or `weight`, and its value as text.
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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* STICKYRACK_H */
