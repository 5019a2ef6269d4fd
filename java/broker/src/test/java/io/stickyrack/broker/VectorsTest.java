package io.stickyrack.broker;

import static io.stickyrack.broker.TestGroup.id;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import io.stickyrack.Stickyrack;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.junit.jupiter.api.Test;

/** The plugin scores what the client side does, on the shared vectors that KIP-848 can express. */
class VectorsTest {
  private record Member(
      String id, String rack, List<String> topics, Map<String, Set<Integer>> owned) {}

  private record Group(Map<String, JsonElement> topics, List<Member> members) {}

  private record Score(double balance, long remote, long moved, long spread) {}

  private record Result(Score score) {}

  private static final Gson JSON = new Gson();

  /** A broker shows no leaders, weights, hosts, homes or unknown racks, and has no rivals. */
  private static boolean isExpressible(String options, String file, Group group) {
    Set<String> claimed = new HashSet<>();
    for (Member member : group.members()) {
      for (var topic : owned(member).entrySet()) {
        if (!topic.getValue().stream().allMatch(n -> claimed.add(topic.getKey() + " " + n))) {
          return false;
        }
      }
    }
    return options.contains("sticky")
        && !options.contains("leader")
        && !file.matches(".*(\"weight\":\\d|\"host\":|\"previous\":\\{\"|[\\[,]null).*");
  }

  private static Map<String, Set<Integer>> owned(Member member) {
    return member.owned() == null ? Map.of() : member.owned();
  }

  private static TestGroup convert(Group file) {
    TestGroup group = new TestGroup();
    file.topics().forEach((name, topic) -> group.topic(name, racks(topic)));
    for (Member member : file.members()) {
      group.member(member.id(), member.rack(), member.topics().toArray(String[]::new));
      var held = group.members.get(member.id()).partitions();
      owned(member).forEach((topic, partitions) -> held.put(id(topic), partitions));
    }
    return group;
  }

  private static List<Set<String>> racks(JsonElement topic) {
    if (topic.isJsonPrimitive()) {
      return Collections.nCopies(topic.getAsInt(), Set.of());
    }
    List<Set<String>> partitions = new ArrayList<>();
    for (String[] replicas : JSON.fromJson(topic, String[][].class)) {
      partitions.add(Set.copyOf(List.of(replicas)));
    }
    return partitions;
  }

  private static boolean owns(TestGroup.Member member, Uuid topic, int partition) {
    return member.subscribedTopicIds().contains(topic)
        && member.partitions().getOrDefault(topic, Set.of()).contains(partition);
  }

  private static Score score(TestGroup group, Map<String, String> settings) {
    StickyrackAssignor assignor = new StickyrackAssignor();
    assignor.configure(settings);
    boolean usesRacks = !"off".equals(settings.get("stickyrack.locality"));
    long squares = 0;
    long remote = 0;
    long moved = 0;
    long spread = 0;
    for (var share : group.assign(assignor).entrySet()) {
      TestGroup.Member member = group.members.get(share.getKey());
      long load = 0;
      for (var held : share.getValue().entrySet()) {
        Uuid topic = held.getKey();
        load += held.getValue().size();
        spread += (long) held.getValue().size() * held.getValue().size();
        for (int partition : held.getValue()) {
          Set<String> racks = group.racksForPartition(topic, partition);
          if (usesRacks && !racks.isEmpty() && !racks.contains(member.rackId().orElse(""))) {
            remote++;
          }
          if (group.members.values().stream()
              .anyMatch(other -> other != member && owns(other, topic, partition))) {
            moved++;
          }
        }
      }
      squares += load * load;
    }
    return new Score(squares / 100.0, remote, moved, spread);
  }

  @Test
  void scoresEqualTheClientSidesWithoutLeaders() throws IOException {
    List<String> compared = new ArrayList<>();
    Path vectors = Path.of(System.getProperty("checkout"), "tests", "vectors", "assign.tsv");
    for (String line : Files.readAllLines(vectors)) {
      String[] fields = line.split("\t");
      Group file = JSON.fromJson(fields[2], Group.class);
      if (!isExpressible(fields[1], fields[2], file)) {
        continue;
      }
      Map<String, String> options = new HashMap<>(Map.of("locality", "replica"));
      Map<String, String> settings = new HashMap<>();
      for (String option : fields[1].split(",")) {
        options.put(option.split("=")[0], option.split("=")[1]);
        settings.put("stickyrack." + option.split("=")[0], option.split("=")[1]);
      }
      settings.remove("stickyrack.strategy");
      Score expected = JSON.fromJson(Stickyrack.assign(fields[2], options), Result.class).score();
      Score actual = score(convert(file), settings);
      assertEquals(expected.balance(), actual.balance(), 1e-6, fields[0]);
      assertEquals(
          List.of(expected.remote(), expected.moved(), expected.spread()),
          List.of(actual.remote(), actual.moved(), actual.spread()),
          fields[0]);
      compared.add(fields[0]);
    }
    assertTrue(compared.size() >= 8, "only these were compared: " + compared);
  }
}
