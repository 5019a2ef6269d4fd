package io.stickyrack.internal;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;

/**
 * Writes a group in the layout of the core's {@code Group::read_flat}, into arrays that are kept
 * from one rebalance to the next. Not thread-safe.
 *
 * <p>Racks, topics and members are separate sections, so they may be added in any order. Topics are
 * numbered from 0 as they are added, and a member may use a number before its topic is added.
 */
public final class FlatGroup {
  /** The number of a rack that is not known. */
  public static final int UNKNOWN_RACK = -1;

  /** The partition count of a topic without metadata. */
  public static final int NO_METADATA = -1;

  /** The core refuses a group with more, so their replicas are not worth the memory. */
  private static final long MAX_PARTITIONS = 10_000_000;

  private static final int FORM_BYTES = 0;
  private static final int FORM_FIELDS = 1;
  private static final int SAME_TOPICS = -1;

  /** Holds the whole input, and after the call the output. */
  private final FlatBuffer whole = new FlatBuffer();

  private final FlatBuffer racks = new FlatBuffer();
  private final FlatBuffer topics = new FlatBuffer();
  private final FlatBuffer members = new FlatBuffer();
  private final Map<String, Integer> rackNumbers = new HashMap<>();
  private int topicCount;
  private int memberCount;
  private long partitionCount;
  private int ownedCountPlace;
  private int ownedCount;

  /** Creates an empty group. */
  public FlatGroup() {}

  /** Starts a new group. */
  public void clear() {
    clearMembers();
    clearTopics();
  }

  /** Starts a new group, with the racks and topics of the last. */
  public void clearMembers() {
    members.rewind();
    memberCount = 0;
  }

  /** Forgets the racks and topics. */
  public void clearTopics() {
    racks.rewind();
    topics.rewind();
    rackNumbers.clear();
    topicCount = 0;
    partitionCount = 0;
  }

  /** Returns the number of a rack; null and "" are {@link #UNKNOWN_RACK}. */
  public int rack(String name) {
    if (name == null || name.isEmpty()) {
      return UNKNOWN_RACK;
    }
    Integer number = rackNumbers.get(name);
    if (number == null) {
      number = rackNumbers.size();
      rackNumbers.put(name, number);
      racks.putText(name);
    }
    return number;
  }

  /** Adds the next topic, without replicas; {@code partitions} may be {@link #NO_METADATA}. */
  public void addTopic(String name, int partitions) {
    writeTopic(name, partitions, false);
  }

  /**
   * Adds the next topic. If this returns true, call {@link #addPartition} for each of its
   * partitions, in order. It returns false once the group is too large to be accepted.
   */
  public boolean addListedTopic(String name, int partitions) {
    boolean listed = partitionCount + partitions <= MAX_PARTITIONS;
    writeTopic(name, partitions, listed);
    return listed;
  }

  private void writeTopic(String name, int partitions, boolean listed) {
    topicCount++;
    partitionCount += Math.max(partitions, 0);
    topics.putText(name);
    topics.put(partitions);
    topics.put(listed ? 1 : 0);
  }

  /** Starts a partition; call {@link #addReplica} that many times, the preferred leader first. */
  public void addPartition(int replicas) {
    topics.put(replicas);
  }

  /** Adds a replica, in a rack from {@link #rack}. */
  public void addReplica(int rack) {
    topics.put(rack);
  }

  /** Adds all of a topic's partitions, each as its count of replicas and then their racks. */
  public void addPartitions(int[] replicas) {
    topics.putAll(replicas);
  }

  /** Adds a whole member from the bytes of its subscription. */
  public void addMember(String id, String instanceId, byte[] subscription) {
    writeMember(id, instanceId, FORM_BYTES);
    members.putBlob(subscription);
  }

  /**
   * Starts a member; all but {@code id} may be null or -1. Then call {@link #beginTopics} or {@link
   * #sameTopics}, and {@link #beginOwned}, {@link #own} and {@link #endMember}.
   */
  public void beginMember(
      String id, String instanceId, String rack, int generation, ByteBuffer userData) {
    writeMember(id, instanceId, FORM_FIELDS);
    members.putText(rack);
    members.put(generation);
    members.putBlob(userData);
  }

  private void writeMember(String id, String instanceId, int form) {
    memberCount++;
    members.putText(id);
    members.putText(instanceId);
    members.put(form);
  }

  /** Says that the member subscribes to the same topics as the one before it. */
  public void sameTopics() {
    members.put(SAME_TOPICS);
  }

  /** Starts the member's topics; call {@link #subscribe} that many times. */
  public void beginTopics(int count) {
    members.put(count);
  }

  /** Adds a topic to the member's subscription. */
  public void subscribe(int topic) {
    members.put(topic);
  }

  /** Starts the member's owned partitions, of which there may be none. */
  public void beginOwned() {
    ownedCountPlace = members.putLater();
    ownedCount = 0;
  }

  /** Adds a partition that the member owns. */
  public void own(int topic, int partition) {
    members.put(topic);
    members.put(partition);
    ownedCount++;
  }

  /** Ends the member. */
  public void endMember() {
    members.set(ownedCountPlace, ownedCount);
  }

  /** Returns the Java heap that the arrays keep. */
  public long bufferBytes() {
    return whole.capacityInBytes()
        + racks.capacityInBytes()
        + topics.capacityInBytes()
        + members.capacityInBytes();
  }

  /** Joins the sections. The output of the last group becomes invalid. */
  FlatBuffer join() {
    whole.rewind();
    whole.put(rackNumbers.size());
    whole.append(racks);
    whole.put(topicCount);
    whole.append(topics);
    whole.put(memberCount);
    whole.append(members);
    return whole;
  }
}
