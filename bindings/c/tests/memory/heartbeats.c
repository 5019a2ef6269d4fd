/* A settled member's heartbeats and commits allocate nothing. */
#include "../support/cluster.h"

/* glibc lets a program put its own functions in front of these. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static volatile long allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *block, size_t size) { return allocations++, __libc_realloc(block, size); }

static void commit_for_seconds(consumer *it, int seconds) {
  for (int second = 0; second < seconds; second++) {
    stickyrack_position offset = {SPAN("t"), 0, finished[0], -1, {0}};
    OK(stickyrack_membership_handle_commit(it->membership, now, 1, &offset, 1, &error));
    run_for(500);
    OK(stickyrack_membership_handle_commit_finished(it->membership, now, 2, &error));
    run_for(500);
  }
}

static void settled(void) {
  consumer *it = start(0, NULL, NULL);
  run_for(1000);
  commit_for_seconds(it, 10);
  consumer before = *it;
  long warm = allocations;
  commit_for_seconds(it, 100);
  CHECK(warm > 0 && allocations == warm);
  CHECK(it->seen[STICKYRACK_SEND_HEARTBEAT] - before.seen[STICKYRACK_SEND_HEARTBEAT] >= 190);
  CHECK(it->seen[STICKYRACK_SEND_COMMIT] - before.seen[STICKYRACK_SEND_COMMIT] >= 200);
}

int main(void) {
  in_new_group(settled);
  return 0;
}
