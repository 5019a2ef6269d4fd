/* The leader's step and what describes it, with names that are not ASCII. */
#include "check.h"

static void list_topic(void *list, const char *topic) { strcat(strcat(list, topic), ";"); }

static void list_partition(void *list, const char *topic, int32_t partition) {
  sprintf((char *)list + strlen(list), "%s-%d;", topic, (int)partition);
}

static void read_total(void *total, const char *name, double value) {
  if (strcmp(name, "rebalance-total") == 0) *(double *)total = value;
}

static bool holds(stickyrack_buffer assignment, const char *partitions) {
  char list[100] = "";
  OK(stickyrack_read_assignment(assignment.data, assignment.len, list_partition, list, &error));
  return strcmp(list, partitions) == 0;
}

int main(void) {
  const char *topics[] = {"注文", "café"}, *racks[] = {"zürich", "🌍"};
  stickyrack_assignor zoe = new_assignor("cooperative-sticky"), bo = new_assignor("cooperative-sticky");
  stickyrack_buffer in[2] = {{0}}, out[2] = {{0}}, file = {0}, result = {0};
  stickyrack_partition owned[] = {{"注文", 0}, {"注文", 1}, {"注文", 2}};
  OK(stickyrack_assignor_subscription(zoe, topics, 1, racks[0], owned, 3, &in[0], &error));
  OK(stickyrack_assignor_subscription(bo, topics, 2, racks[1], NULL, 0, &in[1], &error));
  stickyrack_member members[] = {{"zoë", "pód-0", in[0].data, in[0].len},
                                 {"bø", NULL, in[1].data, in[1].len}};

  char list[100] = "";
  OK(stickyrack_subscribed_topics(members, 2, list_topic, list, &error));
  CHECK(strcmp(list, "café;注文;") == 0);

  stickyrack_replicas replicas[] = {{&racks[0], 1}, {&racks[1], 1}, {&racks[0], 1}};
  stickyrack_topic metadata[] = {{"注文", 3, replicas}, {"café", 1, NULL}};
  OK(stickyrack_assignor_assign(zoe, metadata, 2, members, 2, 0, out, &error));
  CHECK(holds(out[0], "注文-0;注文-2;") && holds(out[1], "café-0;"));

  /* The member that has to let go of partition 1 is the one that starts round two. */
  bool must_rejoin, has_warnings;
  double total = 0;
  OK(stickyrack_assignor_on_assignment(zoe, 1, out[0].data, out[0].len, 0, &must_rejoin, &error));
  CHECK(must_rejoin);
  OK(stickyrack_assignor_on_assignment(bo, 1, out[1].data, out[1].len, 0, &must_rejoin, &error));
  CHECK(!must_rejoin);
  OK(stickyrack_assignor_stats(zoe, 0, read_total, &total, &error));
  CHECK(total == 1);
  OK(stickyrack_assignor_report(zoe, 1.5, &result, &has_warnings, &error));
  CHECK(!has_warnings && strstr(text(result), "cooperative-sticky"));

  OK(stickyrack_assignor_group_file(zoe, &file, &error));
  OK(stickyrack_assign(text(file), file.len, NULL, 0, &result, &error));
  CHECK(strstr(text(result), "\"revoke\":{\"bø\":{},\"zoë\":{\"注文\":[1]}}"));

  stickyrack_buffer *buffers[] = {&in[0], &in[1], &out[0], &out[1], &file, &result};
  for (size_t i = 0; i < COUNT(buffers); i++) stickyrack_buffer_free(buffers[i]);
  stickyrack_assignor_free(zoe);
  stickyrack_assignor_free(bo);
  return 0;
}
