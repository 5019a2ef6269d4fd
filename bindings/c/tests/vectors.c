/* The shared vectors, which tests/vectors/README.md describes. Run from the root of the checkout. */
#define _DEFAULT_SOURCE
#include "check.h"

enum { MOST = 4096 };

/* The strings point into the file's text. */
static struct {
  const char *name;
  stickyrack_assignor assignor;
  stickyrack_topic topics[MOST];
  stickyrack_replicas replicas[MOST];
  const char *racks[MOST];
  stickyrack_member members[MOST];
  const uint8_t *expected[MOST];
  size_t expected_len[MOST];
  size_t topic_count, replica_count, rack_count, member_count;
} group;

static char *read_file(const char *path) {
  char *content = NULL;
  size_t size = 0;
  FILE *file = fopen(path, "r");
  CHECK(file && getdelim(&content, &size, '\0', file) > 0);
  fclose(file);
  return content;
}

static char *field(char **line) {
  CHECK(*line != NULL);
  return strsep(line, "\t");
}

static size_t next(size_t *count) {
  CHECK(*count < MOST);
  return (*count)++;
}

static size_t read_options(char *pairs, stickyrack_option options[MOST]) {
  size_t count = 0;
  for (char *value; (value = strsep(&pairs, ",")) && *value;) {
    const char *key = strsep(&value, "=");
    options[next(&count)] = (stickyrack_option){key, value};
  }
  return count;
}

static const uint8_t *decode_in_place(char *hex, size_t *len) {
  *len = strlen(hex) / 2;
  for (size_t i = 0; i < *len; i++) {
    hex[i] = (char)strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
  }
  return (const uint8_t *)hex;
}

static void expect(const char *name, stickyrack_buffer *got, const void *bytes, size_t len) {
  check(got->len == len && memcmp(got->data, bytes, len) == 0, name, __FILE__, __LINE__);
  stickyrack_buffer_free(got);
}

static void assign(char *line) {
  stickyrack_option options[MOST];
  stickyrack_buffer result = {0};
  const char *name = field(&line);
  size_t option_count = read_options(field(&line), options);
  const char *file = field(&line), *expected = field(&line);
  OK(stickyrack_assign(file, strlen(file), options, option_count, &result, &error));
  expect(name, &result, expected, strlen(expected));
}

static void begin(char *line) {
  stickyrack_option options[MOST];
  memset(&group, 0, sizeof group);
  group.name = field(&line);
  size_t option_count = read_options(field(&line), options);
  OK(stickyrack_assignor_new(options, option_count, &group.assignor, &error));
}

static void add_topic(char *line) {
  stickyrack_topic *topic = &group.topics[next(&group.topic_count)];
  *topic = (stickyrack_topic){field(&line), 0, &group.replicas[group.replica_count]};
  for (; line; topic->partition_count++) {
    stickyrack_replicas *replicas = &group.replicas[next(&group.replica_count)];
    replicas->racks = &group.racks[group.rack_count];
    for (char *racks = field(&line); racks && strcmp(racks, "-"); replicas->count++) {
      const char *rack = strsep(&racks, ",");
      group.racks[next(&group.rack_count)] = strcmp(rack, "?") ? rack : NULL;
    }
  }
}

static void add_member(char *line) {
  size_t index = next(&group.member_count);
  stickyrack_member *member = &group.members[index];
  member->id = field(&line);
  const char *instance_id = field(&line);
  member->instance_id = strcmp(instance_id, "-") ? instance_id : NULL;
  member->subscription = decode_in_place(field(&line), &member->subscription_len);
  group.expected[index] = decode_in_place(field(&line), &group.expected_len[index]);
}

static void lead(void) {
  static stickyrack_buffer assignments[MOST];
  OK(stickyrack_assignor_assign(group.assignor, group.topics, group.topic_count, group.members,
                                group.member_count, 0, assignments, &error));
  for (size_t i = 0; i < group.member_count; i++) {
    expect(group.name, &assignments[i], group.expected[i], group.expected_len[i]);
  }
  stickyrack_assignor_free(group.assignor);
}

int main(void) {
  char *plain = read_file("tests/vectors/assign.tsv"), *wire = read_file("tests/vectors/wire.tsv");
  int assigned = 0, led = 0;
  for (char *rest = plain, *line; (line = strsep(&rest, "\n")) && *line; assigned++) assign(line);
  for (char *rest = wire, *line; (line = strsep(&rest, "\n")) && *line;) {
    const char *record = field(&line);
    if (strcmp(record, "case") == 0) {
      begin(line);
    } else if (strcmp(record, "topic") == 0) {
      add_topic(line);
    } else if (strcmp(record, "member") == 0) {
      add_member(line);
    } else {
      CHECK(strcmp(record, "end") == 0);
      lead();
      led++;
    }
  }
  printf("vectors: %d through assign, %d through the leader's step\n", assigned, led);
  CHECK(assigned > 0 && led > 0);
  free(plain);
  free(wire);
  return 0;
}
