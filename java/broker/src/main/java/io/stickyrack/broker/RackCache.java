package io.stickyrack.broker;

import io.stickyrack.internal.FlatGroup;
import java.lang.ref.WeakReference;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;

/**
 * The racks of recently assigned topics. Kafka builds a list and a set for each partition that is
 * asked about, which costs more than assigning it. Not thread-safe.
 */
final class RackCache {
  static final long MAX_BYTES = 4 << 20;

  /** The map's node, the key, the entry, its reference and the array's header. */
  private static final long ENTRY_BYTES = 192;

  /** Weak, so that the broker's old metadata is not kept alive. */
  private record Entry(WeakReference<Object> version, int[] replicas) {
    long bytes() {
      return ENTRY_BYTES + 4L * replicas.length;
    }
  }

  /** The topic that was used longest ago comes first. */
  private final Map<Uuid, Entry> topics = new LinkedHashMap<>(16, 0.75f, true);

  /** In the order of their numbers. */
  private final Map<String, Integer> racks = new LinkedHashMap<>();

  private WeakReference<Object> brokers = new WeakReference<>(null);
  private long bytes;
  private long topicsRead;

  /** Writes topics with their racks, before anything else has named a rack in {@code flat}. */
  void write(Topics wanted, SubscribedTopicDescriber describer, FlatGroup flat) {
    MetadataVersions versions = MetadataVersions.behind(describer);
    forgetUnless(versions.ofBrokers());
    for (int number = 0; number < wanted.size(); number++) {
      Uuid topic = wanted.id(number);
      int partitions = describer.numPartitions(topic);
      if (partitions < 0) {
        flat.addTopic(wanted.name(number), FlatGroup.NO_METADATA);
      } else if (flat.addListedTopic(wanted.name(number), partitions)) {
        flat.addPartitions(replicas(topic, versions.ofTopic(topic), partitions, describer));
      }
    }
    racks.keySet().forEach(flat::rack);
  }

  private void forgetUnless(Object sameBrokers) {
    if (sameBrokers == null || !brokers.refersTo(sameBrokers)) {
      brokers = new WeakReference<>(sameBrokers);
      topics.clear();
      racks.clear();
      bytes = 0;
    }
  }

  private int[] replicas(
      Uuid topic, Object version, int partitions, SubscribedTopicDescriber describer) {
    if (version == null) {
      return read(topic, partitions, describer);
    }
    Entry entry = topics.get(topic);
    if (entry == null || !entry.version().refersTo(version)) {
      entry = new Entry(new WeakReference<>(version), read(topic, partitions, describer));
      keep(topic, entry);
    }
    return entry.replicas();
  }

  private void keep(Uuid topic, Entry entry) {
    Entry outdated = topics.put(topic, entry);
    bytes += entry.bytes() - (outdated == null ? 0 : outdated.bytes());
    for (Iterator<Entry> oldest = topics.values().iterator(); bytes > MAX_BYTES; oldest.remove()) {
      bytes -= oldest.next().bytes();
    }
  }

  private int[] read(Uuid topic, int partitions, SubscribedTopicDescriber describer) {
    topicsRead++;
    int[] replicas = new int[3 * partitions];
    int end = 0;
    for (int partition = 0; partition < partitions; partition++) {
      Set<String> names = describer.racksForPartition(topic, partition);
      if (end + names.size() >= replicas.length) {
        replicas = Arrays.copyOf(replicas, 2 * (end + names.size() + 1));
      }
      replicas[end++] = names.size();
      for (String name : names) {
        replicas[end++] = number(name);
      }
    }
    return end == replicas.length ? replicas : Arrays.copyOf(replicas, end);
  }

  private int number(String rack) {
    if (rack == null || rack.isEmpty()) {
      return FlatGroup.UNKNOWN_RACK;
    }
    Integer number = racks.get(rack);
    if (number == null) {
      number = racks.size();
      racks.put(rack, number);
    }
    return number;
  }

  long bytes() {
    return bytes;
  }

  /** How often a topic's racks were not at hand. */
  long topicsRead() {
    return topicsRead;
  }
}
