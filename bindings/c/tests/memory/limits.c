/* Each limit is refused by name, in a process that may use 1 GiB. */
#include <sys/resource.h>

#include "../check.h"

#define OVER(limit, call) FAILS(STICKYRACK_LIMIT_EXCEEDED, limit, call)

enum { MEMBERS = 100001 };

static stickyrack_member members[MEMBERS];
static stickyrack_buffer assignments[MEMBERS];
static char names[MEMBERS][8];

static stickyrack_status lead(size_t partitions, size_t member_count, size_t topics_each) {
  static const char *topics[MEMBERS];
  stickyrack_assignor assignor = new_assignor("cooperative-sticky");
  stickyrack_topic topic = {"0", partitions, NULL};
  stickyrack_buffer bytes = {0};
  for (size_t i = 0; i < topics_each; i++) topics[i] = names[i];
  OK(stickyrack_assignor_subscription(assignor, topics, topics_each, NULL, NULL, 0, &bytes, NULL));
  for (size_t i = 0; i < member_count; i++) {
    members[i] = (stickyrack_member){names[i], NULL, bytes.data, bytes.len};
  }
  stickyrack_status status = stickyrack_assignor_assign(assignor, &topic, 1, members, member_count,
                                                        0, assignments, &error);
  stickyrack_buffer_free(&bytes);
  stickyrack_assignor_free(assignor);
  return status;
}

/* The same group as text, in which every member subscribes to the topic "t" `topics_each` times. */
static stickyrack_status assign(size_t partitions, size_t member_count, size_t topics_each) {
  char *group = malloc(100 + member_count * (40 + 4 * topics_each));
  CHECK(group != NULL);
  char *end = group + sprintf(group, "{\"topics\":{\"t\":%zu},\"members\":[", partitions);
  for (size_t i = 0; i < member_count; i++) {
    end += sprintf(end, "%s{\"id\":\"%zu\",\"topics\":[", i ? "," : "", i);
    for (size_t k = 0; k < topics_each; k++, end += 4) memcpy(end, "\"t\",", 4);
    end += sprintf(end - 1, "]}") - 1;
  }
  end += sprintf(end, "]}");
  stickyrack_status status =
      stickyrack_assign(group, (size_t)(end - group), NULL, 0, assignments, &error);
  free(group);
  return status;
}

int main(void) {
  struct rlimit gibibyte = {1 << 30, 1 << 30};
  CHECK(setrlimit(RLIMIT_AS, &gibibyte) == 0);
  for (int i = 0; i < MEMBERS; i++) sprintf(names[i], "%d", i);

  OVER("10,000,000 partitions", lead(10000001, 1, 1));
  OVER("10,000,000 partitions", lead(SIZE_MAX, 1, 1));
  OVER("100,000 members", lead(1, 100001, 1));
  OVER("50,000,000", lead(1, 100000, 501));
  OVER("10,000,000 partitions", assign(10000001, 1, 1));
  OVER("100,000 members", assign(1, 100001, 1));
  OVER("50,000,000", assign(1, 100000, 501));
  CHECK(assignments[0].data == NULL);
  OK(lead(1, 100000, 1));
  return 0;
}
