/* A million calls, good and bad, leave no more on the heap than the first thousand did. */
#include <malloc.h>

#include "../check.h"

static long calls;
#define CALL(call) (calls++, (call))

static void ignore(void *context, const char *topic, int32_t partition) {
  (void)context, (void)topic, (void)partition;
}

static void rebalance(stickyrack_assignor assignor, int32_t generation) {
  static const char group[] = "{\"topics\":{\"t\":2},\"members\":[{\"id\":\"a\",\"topics\":[\"t\"]}]}";
  const char *name = "t";
  char id[16];
  stickyrack_topic topic = {name, 4, NULL};
  stickyrack_buffer in = {0}, out = {0}, message = {0};
  uint64_t now = (uint64_t)generation * 60000;
  bool must_rejoin, has_warnings;
  sprintf(id, "m%06d", generation);
  OK(CALL(stickyrack_assignor_subscription(assignor, &name, 1, "a", NULL, 0, &in, NULL)));
  stickyrack_member member = {id, "pod-0", in.data, in.len};
  OK(CALL(stickyrack_assignor_assign(assignor, &topic, 1, &member, 1, now, &out, NULL)));
  OK(CALL(stickyrack_assignor_on_assignment(assignor, generation, out.data, out.len, now, &must_rejoin, NULL)));
  OK(CALL(stickyrack_read_assignment(out.data, out.len, ignore, NULL, NULL)));
  OK(CALL(stickyrack_assignor_report(assignor, 1.0, &out, &has_warnings, NULL)));
  OK(CALL(stickyrack_assign(group, strlen(group), NULL, 0, &out, NULL)));
  CHECK(CALL(stickyrack_assign(group, 20, NULL, 0, &out, &message)) == STICKYRACK_INVALID_INPUT);
  stickyrack_buffer_free(&in);
  stickyrack_buffer_free(&out);
  stickyrack_buffer_free(&message);
}

static size_t heap_after(long total, stickyrack_assignor lasting) {
  static int32_t generation;
  while (calls < total) {
    stickyrack_assignor passing = CALL(new_assignor("sticky"));
    rebalance(passing, 1);
    rebalance(lasting, ++generation);
    CALL(stickyrack_assignor_free(passing));
  }
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

int main(void) {
  stickyrack_assignor lasting = new_assignor("cooperative-sticky");
  size_t early = heap_after(1000, lasting);
  size_t late = heap_after(1001000, lasting);
  printf("heap after 1,000 calls: %zu bytes; after a million more: %zu\n", early, late);
  /* malloc's caches count as used. One leaked block a round would be 2 MB. */
  CHECK(early > 0 && late < early + 65536);
  stickyrack_assignor_free(lasting);
  return 0;
}
