/* Threads share one assignor, and it is freed under them. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "check.h"

enum { THREADS = 4, CALLS_BEFORE_FREE = 200 };

static stickyrack_assignor shared;
static stickyrack_buffer subscription;

struct worker {
  pthread_t thread;
  size_t partitions;
  atomic_int calls;
};

static void count(void *total, const char *topic, int32_t partition) {
  (void)topic, (void)partition;
  ++*(size_t *)total;
}

/* Each thread assigns a group of its own size, so a mixed-up result would show. */
static void *work(void *argument) {
  struct worker *worker = argument;
  stickyrack_topic topic = {"t", worker->partitions, NULL};
  stickyrack_member member = {"m", NULL, subscription.data, subscription.len};
  stickyrack_buffer out = {0};
  stickyrack_status status;
  while (!(status = stickyrack_assignor_assign(shared, &topic, 1, &member, 1, 0, &out, NULL))) {
    size_t total = 0;
    OK(stickyrack_read_assignment(out.data, out.len, count, &total, NULL));
    CHECK(total == worker->partitions);
    worker->calls++;
    sched_yield();
  }
  CHECK(status == STICKYRACK_CLOSED);
  stickyrack_buffer_free(&out);
  return NULL;
}

static void free_the_assignor(void *context, const char *name, double value) {
  (void)name, (void)value;
  stickyrack_assignor_free(*(stickyrack_assignor *)context);
}

int main(void) {
  static struct worker workers[THREADS];
  const char *topic = "t";
  shared = new_assignor("cooperative-sticky");
  OK(stickyrack_assignor_subscription(shared, &topic, 1, NULL, NULL, 0, &subscription, &error));
  for (size_t i = 0; i < THREADS; i++) {
    workers[i].partitions = 10 + i;
    CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
  }
  for (size_t i = 0; i < THREADS; i++) {
    while (workers[i].calls < CALLS_BEFORE_FREE) sched_yield();
  }
  /* From inside a visitor, which also shows that no lock is held there. */
  OK(stickyrack_assignor_stats(shared, 0, free_the_assignor, &shared, &error));
  for (size_t i = 0; i < THREADS; i++) CHECK(pthread_join(workers[i].thread, NULL) == 0);
  stickyrack_buffer_free(&subscription);
  return 0;
}
