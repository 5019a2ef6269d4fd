/* The member, driven against the coordinator. */
#include "support/cluster.h"

static void a_join_a_retirement_and_a_stop_repeat_no_record(void) {
  consumer *first = start(0, NULL, NULL);
  run_for(500);
  CHECK(load(first) == 4 && first->seen[STICKYRACK_SETTLED] == 1);
  consumer *second = start(1, NULL, NULL);
  run_for(1000);
  CHECK(load(first) == 2 && load(second) == 2 && first->seen[STICKYRACK_TELL_REVOKED] == 1);
  send_signal(first, STICKYRACK_SIGNAL_RETIRE);
  run_for(1000);
  CHECK(first->has_ended && !first->text[0] && load(second) == 4);
  send_signal(second, STICKYRACK_SIGNAL_STOP);
  run_for(100);
  CHECK(second->has_ended && second->seen[STICKYRACK_SEND_LEAVE] == 1);
  CHECK(repeated == 0 && finished[0] > 200 && !memcmp(committed, finished, sizeof finished));
}

static void members_read_from_their_own_racks(void) {
  consumer *odd = start(0, "client.rack", "b"), *even = start(1, "client.rack", "a");
  run_for(1000);
  CHECK(even->reads[0] && odd->reads[1] && even->reads[2] && odd->reads[3]);
}

static void a_member_that_is_cut_off_stops_delivering_before_it_is_replaced(void) {
  consumer *lonely = start(0, NULL, NULL), *other = start(1, NULL, NULL);
  run_for(1000);
  lonely->is_cut_off = true;
  run_for(7000);
  CHECK(load(other) == 4 && strstr(lonely->text, "no route") && lonely->seen[STICKYRACK_HANG_UP] > 0);
  lonely->is_cut_off = false;
  run_for(2500);
  CHECK(lonely->seen[STICKYRACK_TELL_LOST] == 1 && load(lonely) == 2 && load(other) == 2);
}

static void a_second_member_with_one_instance_id_fences_the_first(void) {
  consumer *old = start(0, "group.instance.id", "pod-0");
  run_for(500);
  old->reads[0] = old->reads[1] = old->reads[2] = old->reads[3] = false;
  consumer *twin = start(1, "group.instance.id", "pod-0");
  run_for(1000);
  CHECK(old->has_ended && old->code == STICKYRACK_KAFKA_FENCED_INSTANCE_ID && strstr(old->text, "pod-0"));
  CHECK(load(twin) == 4 && twin->seen[STICKYRACK_SEND_DESCRIBE] > 0);
}

static void nothing_is_read_past_a_failed_listener(void) {
  consumer *it = start(0, NULL, NULL);
  it->fails_listener = true;
  run_for(500);
  CHECK(it->seen[STICKYRACK_HOLD] == 1 && it->seen[STICKYRACK_TELL_ASSIGNED] > 1 && finished[0] == 0);
  it->fails_listener = false;
  run_for(1000);
  CHECK(finished[0] > 0);
}

static void the_applications_commits_are_answered_under_their_tokens(void) {
  consumer *it = start(0, "enable.auto.commit", "false");
  run_for(500);
  stickyrack_position offset = {SPAN("t"), 2, 5, -1, SPAN("mine")};
  OK(stickyrack_membership_handle_commit(it->membership, now, 41, &offset, 1, &error));
  run_for(10);
  CHECK(it->token == 41 && it->code == 0 && committed[2] == 5 && !strcmp(committed_metadata, "mine"));
  report_progress(it);
  OK(stickyrack_membership_handle_commit_finished(it->membership, now, 42, &error));
  int64_t then = finished[1];
  run_for(100);
  CHECK(it->token == 42 && committed[1] == then);
  OK(stickyrack_membership_handle_subscribe(it->membership, now, NULL, 0, &error));
  run_for(100);
  CHECK(it->seen[STICKYRACK_LEFT] == 1 && committed[1] == then && finished[1] > then);
}

static void note_rebalances(void *total, const char *name, double value) {
  if (!strcmp(name, "rebalance-total")) *(double *)total = value;
}

static void note_requests(void *total, const char *name, double value) {
  if (!strcmp(name, "stickyrack_rebalances_total{cause=\"application\"}")) *(double *)total = value;
}

static void a_leader_gives_its_identity_report_group_file_and_counters(void) {
  consumer *it = start(0, NULL, NULL);
  stickyrack_buffer out = {0};
  int32_t generation;
  bool flag;
  double total = 0;
  FAILS(STICKYRACK_INVALID_INPUT, "STICKYRACK_LED", stickyrack_membership_group_file(it->membership, &out, &error));
  run_for(200);
  send_signal(it, STICKYRACK_SIGNAL_TRANSACTIONAL);
  send_signal(it, STICKYRACK_SIGNAL_REJOIN);
  run_for(200);
  OK(stickyrack_membership_identity(it->membership, &out, &generation, &flag, &error));
  CHECK(!strncmp(text(out), "test-", 5) && generation == 2 && !flag);
  CHECK(it->seen[STICKYRACK_LED] == 2 && it->seen[STICKYRACK_DRAIN] == 1);
  OK(stickyrack_membership_report(it->membership, 1.0, &out, &flag, &error));
  CHECK(strstr(text(out), "partitions=4"));
  OK(stickyrack_membership_group_file(it->membership, &out, &error));
  CHECK(strstr(text(out), "\"owned\""));
  OK(stickyrack_membership_stats(it->membership, now, note_rebalances, &total, &error));
  CHECK(total == 2);
  OK(stickyrack_membership_metrics(it->membership, now, note_requests, &total, &error));
  CHECK(total == 1);
  int looks = it->seen[STICKYRACK_SEND_METADATA];
  send_signal(it, STICKYRACK_SIGNAL_DOUBT);
  run_for(500);
  CHECK(it->seen[STICKYRACK_SEND_METADATA] > looks);
  stickyrack_buffer_free(&out);
}

#define INVALID(words, call) FAILS(STICKYRACK_INVALID_INPUT, words, call)

static void bad_input_is_refused_and_changes_nothing(void) {
  consumer *it = start(0, NULL, NULL);
  stickyrack_membership member = it->membership;
  stickyrack_span latin1 = SPAN("\xe9");
  stickyrack_position position = {latin1, 0, 1, -1, {0}};
  stickyrack_offset_result result = {position, 0};
  stickyrack_topic_metadata topic = {SPAN("t"), 0, {0}, NULL, 3};
  uint64_t time;
  run_for(200);
  INVALID("started already", stickyrack_membership_handle_start(member, now, NULL, 0, &error));
  INVALID("not UTF-8", stickyrack_membership_handle_subscribe(member, now, &latin1, 1, &error));
  INVALID("topics is a null", stickyrack_membership_handle_subscribe(member, now, NULL, 1, &error));
  INVALID("no signal 0", stickyrack_membership_handle_signal(member, now, 0, &error));
  INVALID("not UTF-8", stickyrack_membership_handle_progress(member, now, 0, &position, 1, &error));
  INVALID("cannot hold", stickyrack_membership_handle_commit(member, now, 1, &position, SIZE_MAX, &error));
  INVALID("reply is a null", stickyrack_membership_handle_join_reply(member, now, 1, NULL, &error));
  INVALID("not UTF-8", stickyrack_membership_handle_offsets_reply(member, now, 1, 0, &result, 1, &error));
  INVALID("partitions is a null", stickyrack_membership_handle_metadata_reply(member, now, 1, NULL, 0, &topic, 1, &error));
  INVALID("group is a null", stickyrack_membership_handle_describe_reply(member, now, 1, 0, NULL, &error));
  INVALID("visit is a null", stickyrack_membership_poll_commands(member, NULL, NULL, &error));
  INVALID("deliver_until_ms", stickyrack_membership_poll_times(member, &time, NULL, &error));
  /* An answer that nothing waits for is ignored. */
  OK(stickyrack_membership_handle_reply(member, now, 9999, STICKYRACK_KAFKA_FENCED_INSTANCE_ID, &error));
  run_for(600);
  CHECK(load(it) == 4 && it->seen[STICKYRACK_REBALANCING] == 1);
}

static void bad_settings_are_refused_by_name(void) {
  stickyrack_option bad[] = {{"session.timeout", "1"}, {"session.timeout.ms", "45s"},
                             {"enable.auto.commit", "yes"}, {"heartbeat.interval.ms", "45000"}};
  const char *words[] = {"unknown setting", "\"45s\"", "true or false", "below the session"};
  stickyrack_membership member;
  FAILS(STICKYRACK_INVALID_OPTION, "unknown option", stickyrack_membership_new(bad, 1, &member, &error));
  OK(stickyrack_membership_new(NULL, 0, &member, &error));
  for (size_t i = 0; i < COUNT(bad); i++) {
    FAILS(STICKYRACK_INVALID_OPTION, words[i], stickyrack_membership_handle_start(member, 0, &bad[i], 1, &error));
  }
  OK(stickyrack_membership_handle_start(member, 0, NULL, 0, &error));
  stickyrack_membership_free(member);
}

static void free_it(void *context, const stickyrack_command *command) {
  consumer *it = context;
  stickyrack_membership_free(it->membership);
  keep(it->text, sizeof it->text, command->text);
}

static void a_visitor_may_free_the_member(void) {
  consumer *it = start(0, NULL, NULL);
  OK(stickyrack_membership_poll_commands(it->membership, free_it, it, &error));
  CHECK(strstr(it->text, "started"));
  FAILS(STICKYRACK_CLOSED, "membership is closed", stickyrack_membership_poll_commands(it->membership, free_it, it, &error));
}

stickyrack_status stickyrack_private_membership_panic(stickyrack_membership, stickyrack_buffer *);

static void a_panic_becomes_a_status(void) {
  stickyrack_membership member = start(0, NULL, NULL)->membership;
  FAILS(STICKYRACK_INTERNAL, "forced panic", stickyrack_private_membership_panic(member, &error));
  FAILS(STICKYRACK_INTERNAL, "free it", stickyrack_membership_handle_signal(member, now, STICKYRACK_SIGNAL_STOP, &error));
}

int main(void) {
  in_new_group(a_join_a_retirement_and_a_stop_repeat_no_record);
  in_new_group(members_read_from_their_own_racks);
  in_new_group(a_member_that_is_cut_off_stops_delivering_before_it_is_replaced);
  in_new_group(a_second_member_with_one_instance_id_fences_the_first);
  in_new_group(nothing_is_read_past_a_failed_listener);
  in_new_group(the_applications_commits_are_answered_under_their_tokens);
  in_new_group(a_leader_gives_its_identity_report_group_file_and_counters);
  in_new_group(bad_input_is_refused_and_changes_nothing);
  in_new_group(bad_settings_are_refused_by_name);
  in_new_group(a_visitor_may_free_the_member);
  in_new_group(a_panic_becomes_a_status);
  stickyrack_buffer_free(&error);
  return 0;
}
