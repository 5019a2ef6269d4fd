/* Whatever a caller can get wrong, short of a wild pointer, is a status and a message. */
#include "check.h"

stickyrack_status stickyrack_private_panic(stickyrack_assignor, stickyrack_buffer *error);

#define INVALID(words, call) FAILS(STICKYRACK_INVALID_INPUT, words, call)

static const char GROUP[] = "{\"topics\":{\"t\":2},\"members\":[{\"id\":\"a\",\"topics\":[\"t\"]}]}";
static const char *const TOPICS[] = {"t"};
static stickyrack_buffer out;

static stickyrack_status assign(const char *group, const char *key, const char *value) {
  stickyrack_option option = {key, value};
  return stickyrack_assign(group, strlen(group), &option, 1, &out, &error);
}

static stickyrack_status subscribe(stickyrack_assignor assignor, const char *topic) {
  return stickyrack_assignor_subscription(assignor, &topic, 1, NULL, NULL, 0, &out, &error);
}

static stickyrack_status lead(stickyrack_assignor assignor, stickyrack_topic topic,
                              stickyrack_member member) {
  return stickyrack_assignor_assign(assignor, &topic, 1, &member, 1, 0, &out, &error);
}

static void unexpected(void *context, const char *topic, int32_t partition) {
  (void)context, (void)topic, (void)partition;
  CHECK(!"a partition was visited");
}

static void null_pointers_are_named(stickyrack_assignor a) {
  stickyrack_topic topic = {"t", 1, NULL};
  stickyrack_member member = {"m", NULL, NULL, 0};
  stickyrack_replicas no_racks = {NULL, 2};
  stickyrack_partition nameless = {NULL, 0};
  bool flag;
  INVALID("group is a null", stickyrack_assign(NULL, 5, NULL, 0, &out, &error));
  INVALID("options is a null", stickyrack_assign(GROUP, strlen(GROUP), NULL, 1, &out, &error));
  INVALID("result is a null", stickyrack_assign(GROUP, strlen(GROUP), NULL, 0, NULL, &error));
  INVALID("key is a null", assign(GROUP, NULL, "off"));
  INVALID("value is a null", assign(GROUP, "locality", NULL));
  INVALID("assignor is a null", stickyrack_assignor_new(NULL, 0, NULL, &error));
  INVALID("name is a null", subscribe(a, NULL));
  INVALID("topics is a null",
          stickyrack_assignor_subscription(a, NULL, 1, NULL, NULL, 0, &out, &error));
  INVALID("owned is a null",
          stickyrack_assignor_subscription(a, TOPICS, 1, NULL, NULL, 1, &out, &error));
  INVALID("owned topic is a null",
          stickyrack_assignor_subscription(a, TOPICS, 1, NULL, &nameless, 1, &out, &error));
  INVALID("subscription is a null",
          stickyrack_assignor_subscription(a, TOPICS, 1, NULL, NULL, 0, NULL, &error));
  INVALID("assignment is a null", stickyrack_assignor_on_assignment(a, 1, NULL, 4, 0, &flag, &error));
  INVALID("must_rejoin is a null", stickyrack_assignor_on_assignment(a, 1, NULL, 0, 0, NULL, &error));
  INVALID("topics is a null", stickyrack_assignor_assign(a, NULL, 1, &member, 1, 0, &out, &error));
  INVALID("members is a null", stickyrack_assignor_assign(a, &topic, 1, NULL, 1, 0, &out, &error));
  INVALID("assignments is a null",
          stickyrack_assignor_assign(a, &topic, 1, &member, 1, 0, NULL, &error));
  INVALID("name is a null", lead(a, (stickyrack_topic){NULL, 1, NULL}, member));
  INVALID("racks is a null", lead(a, (stickyrack_topic){"t", 1, &no_racks}, member));
  INVALID("id is a null", lead(a, topic, (stickyrack_member){NULL, NULL, NULL, 0}));
  INVALID("subscription is a null", lead(a, topic, (stickyrack_member){"m", NULL, NULL, 9}));
  INVALID("line is a null", stickyrack_assignor_report(a, 0, NULL, &flag, &error));
  INVALID("has_warnings is a null", stickyrack_assignor_report(a, 0, &out, NULL, &error));
  INVALID("group is a null", stickyrack_assignor_group_file(a, NULL, &error));
  INVALID("visit is a null", stickyrack_assignor_stats(a, 0, NULL, NULL, &error));
  INVALID("visit is a null", stickyrack_subscribed_topics(&member, 1, NULL, NULL, &error));
  INVALID("visit is a null", stickyrack_read_assignment(NULL, 0, NULL, NULL, &error));
  CHECK(stickyrack_assign(NULL, 5, NULL, 0, NULL, NULL) == STICKYRACK_INVALID_INPUT);
  stickyrack_buffer_free(NULL);
}

static void text_must_be_utf8(stickyrack_assignor a) {
  const char *latin1 = "caf\xe9";
  stickyrack_topic topic = {"t", 1, NULL};
  stickyrack_member member = {"m", NULL, NULL, 0};
  stickyrack_replicas replicas = {&latin1, 1};
  INVALID("group is not UTF-8", assign("{\"topics\":{\"caf\xe9\":1}}", "locality", "off"));
  INVALID("value is not UTF-8", assign(GROUP, "locality", latin1));
  INVALID("name is not UTF-8", subscribe(a, latin1));
  INVALID("rack is not UTF-8",
          stickyrack_assignor_subscription(a, TOPICS, 1, latin1, NULL, 0, &out, &error));
  INVALID("rack is not UTF-8", lead(a, (stickyrack_topic){"t", 1, &replicas}, member));
  INVALID("instance_id is not UTF-8", lead(a, topic, (stickyrack_member){"m", latin1, NULL, 0}));
}

static void a_negative_length_is_refused(void) {
  INVALID("group cannot hold", stickyrack_assign(GROUP, (size_t)-1, NULL, 0, &out, &error));
}

static void bad_options_are_refused(void) {
  stickyrack_option unhonoured[] = {{"strategy", "roundrobin"}, {"spread", "strict"}};
  stickyrack_assignor untouched = {77};
  FAILS(STICKYRACK_INVALID_OPTION, "nearby", assign(GROUP, "locality", "nearby"));
  FAILS(STICKYRACK_INVALID_OPTION, "localty", assign(GROUP, "localty", "off"));
  FAILS(STICKYRACK_INVALID_OPTION, "spread",
        stickyrack_assignor_new(unhonoured, 2, &untouched, &error));
  CHECK(untouched.id == 77);
}

static void a_failure_leaves_the_result_alone(void) {
  OK(assign(GROUP, "locality", "off"));
  size_t len = out.len;
  INVALID("membrs", assign("{\"topics\":{},\"membrs\":[]}", "locality", "off"));
  CHECK(out.len == len && strlen(text(out)) == len && strstr(text(out), "\"target\""));
}

static void damaged_bytes_are_refused_or_set_aside(stickyrack_assignor a) {
  const uint8_t cut[] = {0, 3, 0, 0, 0, 1, 0, 1, 't', 0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 0};
  bool must_rejoin, has_warnings = false;
  INVALID("assignment", stickyrack_read_assignment(cut, sizeof cut, unexpected, NULL, &error));
  INVALID("assignment", stickyrack_assignor_on_assignment(a, 1, cut, sizeof cut, 0, &must_rejoin, &error));
  OK(lead(a, (stickyrack_topic){"t", 1, NULL}, (stickyrack_member){"m", NULL, cut, sizeof cut}));
  OK(stickyrack_read_assignment(out.data, out.len, unexpected, NULL, &error));
  OK(stickyrack_assignor_report(a, 1.0, &out, &has_warnings, &error));
  CHECK(has_warnings);
}

static void a_freed_handle_stays_closed(void) {
  stickyrack_assignor freed = new_assignor("range");
  stickyrack_assignor_free(freed);
  stickyrack_assignor next = new_assignor("range");
  stickyrack_assignor_free(freed);
  FAILS(STICKYRACK_CLOSED, "closed", subscribe(freed, "t"));
  FAILS(STICKYRACK_CLOSED, "closed", subscribe((stickyrack_assignor){0}, "t"));
  OK(subscribe(next, "t"));
  stickyrack_assignor_free(next);
}

static void a_panic_spoils_one_handle_only(stickyrack_assignor other) {
  stickyrack_assignor spoiled = new_assignor("sticky");
  FAILS(STICKYRACK_INTERNAL, "panic", stickyrack_private_panic(spoiled, &error));
  FAILS(STICKYRACK_INTERNAL, "free it", subscribe(spoiled, "t"));
  stickyrack_assignor_free(spoiled);
  OK(subscribe(other, "t"));
}

int main(void) {
  stickyrack_assignor assignor = new_assignor("cooperative-sticky");
  INVALID("call assign first", stickyrack_assignor_group_file(assignor, &out, &error));
  null_pointers_are_named(assignor);
  text_must_be_utf8(assignor);
  a_negative_length_is_refused();
  bad_options_are_refused();
  a_failure_leaves_the_result_alone();
  damaged_bytes_are_refused_or_set_aside(assignor);
  a_freed_handle_stays_closed();
  a_panic_spoils_one_handle_only(assignor);
  stickyrack_assignor_free(assignor);
  stickyrack_buffer_free(&out);
  stickyrack_buffer_free(&out);
  stickyrack_buffer_free(&error);
  return 0;
}
