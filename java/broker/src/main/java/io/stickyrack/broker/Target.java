package io.stickyrack.broker;

import java.util.AbstractMap;
import java.util.AbstractSet;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.MemberAssignment;

/**
 * One member's partitions by topic, as an immutable map over the core's output. The broker only
 * compares it with the old one and copies it into a record. Like Kafka's own, it has no empty set.
 */
final class Target extends AbstractMap<Uuid, Set<Integer>> implements MemberAssignment {
  private final Topics topics;

  /** For each partition its topic's number and its own, sorted by topic name and partition. */
  private final int[] pairs;

  private final int topicCount;

  Target(Topics topics, int[] pairs) {
    this.topics = topics;
    this.pairs = pairs;
    int count = pairs.length == 0 ? 0 : 1;
    for (int at = 2; at < pairs.length; at += 2) {
      count += pairs[at] == pairs[at - 2] ? 0 : 1;
    }
    topicCount = count;
  }

  @Override
  public Map<Uuid, Set<Integer>> partitions() {
    return this;
  }

  @Override
  public boolean containsKey(Object topic) {
    return get(topic) != null;
  }

  @Override
  public Set<Integer> get(Object topic) {
    int number = topic instanceof Uuid id ? topics.find(id) : Topics.ABSENT;
    if (number == Topics.ABSENT) {
      return null;
    }
    int low = 0;
    int high = pairs.length / 2;
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (topics.name(pairs[2 * middle]).compareTo(topics.name(number)) < 0) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return 2 * low < pairs.length && pairs[2 * low] == number ? runFrom(2 * low) : null;
  }

  private PartitionSet runFrom(int start) {
    int end = start;
    while (end < pairs.length && pairs[end] == pairs[start]) {
      end += 2;
    }
    int[] partitions = new int[(end - start) / 2];
    for (int i = 0; i < partitions.length; i++) {
      partitions[i] = pairs[start + 2 * i + 1];
    }
    return new PartitionSet(partitions);
  }

  @Override
  public Set<Entry<Uuid, Set<Integer>>> entrySet() {
    return new AbstractSet<>() {
      @Override
      public int size() {
        return topicCount;
      }

      @Override
      public Iterator<Entry<Uuid, Set<Integer>>> iterator() {
        return new Runs();
      }
    };
  }

  private final class Runs implements Iterator<Entry<Uuid, Set<Integer>>> {
    private int at;

    @Override
    public boolean hasNext() {
      return at < pairs.length;
    }

    @Override
    public Entry<Uuid, Set<Integer>> next() {
      if (!hasNext()) {
        throw new NoSuchElementException();
      }
      Entry<Uuid, Set<Integer>> run = Map.entry(topics.id(pairs[at]), runFrom(at));
      at += 2 * run.getValue().size();
      return run;
    }
  }
}
