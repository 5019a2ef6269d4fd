package io.stickyrack;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.FlatGroup;
import io.stickyrack.internal.NativeAssignor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * One group member's side of the consumer protocol, in raw bytes, for a client other than
 * kafka-clients. Keep one for each consumer: it remembers what the member and the group held.
 *
 * <p>It is safe to call from several threads. Every failure is a {@link StickyrackException}.
 */
public final class Assignor implements AutoCloseable {
  /** A member as a JoinGroup response shows it to the leader. */
  public static final class Member {
    private final String id;
    private final String instanceId;
    private final byte[] subscription;

    /**
     * Describes a member; {@code instanceId} is null unless it is static. The bytes are not copied.
     */
    public Member(String id, String instanceId, byte[] subscription) {
      this.id = present(id, "a member's id");
      this.instanceId = instanceId;
      this.subscription = present(subscription, "a member's subscription");
    }

    /** Returns the count that follows the version, or 0 if the bytes cannot hold that many. */
    private int topicCount() {
      int header = Short.BYTES + Integer.BYTES;
      int count =
          subscription.length < header ? 0 : ByteBuffer.wrap(subscription).getInt(Short.BYTES);
      return count < 0 || count > (subscription.length - header) / Short.BYTES ? 0 : count;
    }
  }

  private final NativeAssignor core;
  private final FlatGroup group = new FlatGroup();

  /**
   * Takes any of {@code strategy}, {@code locality}, {@code spread}, {@code weight}, {@code
   * balance}, {@code costs}, {@code load_window_ms} and {@code host}, which defaults to this
   * machine's host name. It measures nothing, and balances by the loads that other members send.
   */
  public Assignor(Map<String, String> options) {
    core = NativeAssignor.forConsumer(options);
  }

  /**
   * Returns this member's metadata for a JoinGroup request.
   *
   * @param topics what it subscribes to
   * @param rack its rack, or null
   * @param owned the partitions that it is consuming now, by topic
   */
  public byte[] subscription(
      Collection<String> topics, String rack, Map<String, ? extends Collection<Integer>> owned) {
    FlatBuffer input = new FlatBuffer();
    input.putTexts(present(topics, "topics"), "a topic");
    input.putText(rack);
    int countPlace = input.putLater();
    int count = 0;
    for (Map.Entry<String, ? extends Collection<Integer>> entry :
        present(owned, "owned").entrySet()) {
      for (Integer partition : present(entry.getValue(), "a list of owned partitions")) {
        input.putText(present(entry.getKey(), "an owned topic"));
        input.put(present(partition, "an owned partition"));
        count++;
      }
    }
    input.set(countPlace, count);
    return core.subscription(input);
  }

  /** Returns the sorted topics whose metadata the leader needs for {@link #assign}. */
  public List<String> subscribedTopics(Collection<Member> members) {
    List<Member> ordered = checked(members, 0);
    FlatBuffer input = new FlatBuffer();
    input.put(ordered.size());
    for (Member member : ordered) {
      input.putBlob(member.subscription);
    }
    return core.subscribedTopics(input);
  }

  /**
   * Returns the assignments for the leader's SyncGroup request, by member id.
   *
   * @param members the whole group
   * @param topics for each partition of each topic, the racks of its replicas: the preferred leader
   *     first, null where unknown, and an empty list if racks are not wanted
   */
  public synchronized Map<String, byte[]> assign(
      Collection<Member> members, Map<String, ? extends List<? extends List<String>>> topics) {
    long start = System.nanoTime();
    long partitions = 0;
    for (List<?> topic : present(topics, "topics").values()) {
      partitions += present(topic, "a list of partitions").size();
    }
    List<Member> ordered = checked(members, partitions);
    group.clear();
    topics.forEach(this::writeTopic);
    for (Member member : ordered) {
      group.addMember(member.id, member.instanceId, member.subscription);
    }
    FlatBuffer output = core.assign(group, NativeAssignor.Output.BYTES);
    Map<String, byte[]> assignments = new LinkedHashMap<>();
    for (Member member : ordered) {
      assignments.put(member.id, output.nextBlob());
    }
    core.report(System.nanoTime() - start);
    return assignments;
  }

  private List<Member> checked(Collection<Member> members, long partitions) {
    List<Member> ordered = new ArrayList<>(present(members, "members"));
    long subscriptions = 0;
    for (Member member : ordered) {
      subscriptions += present(member, "a member").topicCount();
    }
    core.checkSize(ordered.size(), subscriptions, partitions);
    return ordered;
  }

  private void writeTopic(String name, List<? extends List<String>> partitions) {
    present(name, "a topic");
    if (group.addListedTopic(name, partitions.size())) {
      for (List<String> racks : partitions) {
        group.addPartition(present(racks, "a partition's list of racks").size());
        for (String rack : racks) {
          group.addReplica(group.rack(rack));
        }
      }
    }
  }

  /**
   * Takes the assignment in a SyncGroup response and returns its partitions, by topic. Call it
   * after every sync, on the leader too.
   */
  public Map<String, List<Integer>> onAssignment(int generation, byte[] assignment) {
    FlatBuffer output = core.onAssignmentBytes(generation, present(assignment, "assignment"));
    Map<String, List<Integer>> partitions = new LinkedHashMap<>();
    for (int left = output.next(); left > 0; left--) {
      partitions.computeIfAbsent(output.nextText(), topic -> new ArrayList<>()).add(output.next());
    }
    return partitions;
  }

  /**
   * Returns whether other members wait for this one to rejoin after its last assignment, even if it
   * has nothing to revoke: it may have restarted since the leader told it to.
   */
  public boolean mustRejoin() {
    return core.mustRejoin();
  }

  /** Returns the counters, by name. */
  public Map<String, Double> stats() {
    return core.stats();
  }

  /** Frees the native memory now rather than at garbage collection. Closing twice is harmless. */
  @Override
  public void close() {
    core.close();
  }
}
