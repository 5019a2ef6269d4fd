/*
 * The calls that a Kafka client makes around JoinGroup and SyncGroup, for two consumers in one
 * process. The first starts alone; the second joins and takes over its rack's partitions.
 */
#include <stdio.h>
#include <stdlib.h>

#include <stickyrack.h>

enum { PARTITIONS = 4 };

struct consumer {
  const char *id;
  const char *rack;
  stickyrack_assignor assignor;
  stickyrack_partition owned[PARTITIONS];
  size_t owned_count;
};

static const char *const TOPIC = "orders";
static stickyrack_buffer error;

static void must(stickyrack_status status) {
  if (status != STICKYRACK_OK) {
    fprintf(stderr, "%s\n", (const char *)error.data);
    exit(1);
  }
}

static void own(void *context, const char *topic, int32_t partition) {
  struct consumer *consumer = context;
  consumer->owned[consumer->owned_count++] = (stickyrack_partition){TOPIC, partition};
  printf(" %s-%d", topic, (int)partition);
}

static void rebalance(struct consumer *consumers, size_t count, int32_t generation) {
  stickyrack_buffer subscriptions[2] = {{0}}, assignments[2] = {{0}};
  stickyrack_member members[2];
  uint64_t now_ms = 1000 * (uint64_t)generation;

  /* Every member sends its subscription in JoinGroup. */
  for (size_t i = 0; i < count; i++) {
    struct consumer *it = &consumers[i];
    must(stickyrack_assignor_subscription(it->assignor, &TOPIC, 1, it->rack, it->owned,
                                          it->owned_count, &subscriptions[i], &error));
    members[i] = (stickyrack_member){it->id, NULL, subscriptions[i].data, subscriptions[i].len};
  }

  /* The leader gets them all, fetches the topics' metadata, and assigns. */
  const char *a = "az-a", *b = "az-b";
  stickyrack_replicas replicas[PARTITIONS] = {{&a, 1}, {&b, 1}, {&a, 1}, {&b, 1}};
  stickyrack_topic topic = {TOPIC, PARTITIONS, replicas};
  must(stickyrack_assignor_assign(consumers[0].assignor, &topic, 1, members, count, now_ms,
                                  assignments, &error));

  /* Every member gets its own bytes from SyncGroup. One that gave a partition up joins again. */
  for (size_t i = 0; i < count; i++) {
    struct consumer *it = &consumers[i];
    stickyrack_buffer *bytes = &assignments[i];
    bool must_rejoin;
    must(stickyrack_assignor_on_assignment(it->assignor, generation, bytes->data, bytes->len,
                                           now_ms, &must_rejoin, &error));
    printf("generation %d, %s:", (int)generation, it->id);
    it->owned_count = 0;
    must(stickyrack_read_assignment(bytes->data, bytes->len, own, it, &error));
    printf("%s\n", must_rejoin ? " (must rejoin)" : "");
    stickyrack_buffer_free(bytes);
    stickyrack_buffer_free(&subscriptions[i]);
  }
}

int main(void) {
  struct consumer consumers[] = {{.id = "m1", .rack = "az-a"}, {.id = "m2", .rack = "az-b"}};
  for (size_t i = 0; i < 2; i++) {
    must(stickyrack_assignor_new(NULL, 0, &consumers[i].assignor, &error));
  }
  rebalance(consumers, 1, 1);
  rebalance(consumers, 2, 2);
  rebalance(consumers, 2, 3);
  for (size_t i = 0; i < 2; i++) stickyrack_assignor_free(consumers[i].assignor);
  return 0;
}
