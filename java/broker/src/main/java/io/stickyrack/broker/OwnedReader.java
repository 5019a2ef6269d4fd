package io.stickyrack.broker;

import io.stickyrack.internal.FlatGroup;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.Spliterator;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.kafka.common.Uuid;

/**
 * Copies a member's present target. The broker keeps it as a hash set for each topic, and an even
 * spread leaves most of those with one partition, so the time goes into waiting for memory. Each
 * step is therefore taken for all of the member's sets before the next, and the waits overlap.
 */
final class OwnedReader implements BiConsumer<Uuid, Set<Integer>>, Consumer<Integer> {
  private final Topics topics;
  private final FlatGroup flat;
  private Object[] entries = {};
  private int[] sizes = {};
  private int count;
  private int topic;

  OwnedReader(Topics topics, FlatGroup flat) {
    this.topics = topics;
    this.flat = flat;
  }

  void copy(Map<Uuid, Set<Integer>> owned) {
    if (owned.size() > sizes.length) {
      sizes = new int[2 * owned.size()];
      entries = Arrays.copyOf(entries, 2 * sizes.length);
    }
    count = 0;
    owned.forEach(this);
    for (int i = 0; i < count; i++) {
      sizes[i] = partitions(i).size();
    }
    for (int i = 0; i < count; i++) {
      topic = topics.find((Uuid) entries[2 * i]);
      // Without a number the member no longer subscribes to it, and the claim counts for nothing.
      if (topic != Topics.ABSENT) {
        // Unlike an iterator, it does not search the rest of the table after the last partition.
        Spliterator<Integer> partitions = partitions(i).spliterator();
        for (int left = sizes[i]; left > 0; left--) {
          partitions.tryAdvance(this);
        }
      }
    }
  }

  @SuppressWarnings("unchecked")
  private Set<Integer> partitions(int entry) {
    return (Set<Integer>) entries[2 * entry + 1];
  }

  @Override
  public void accept(Uuid id, Set<Integer> partitions) {
    entries[2 * count] = id;
    entries[2 * count++ + 1] = partitions;
  }

  @Override
  public void accept(Integer partition) {
    flat.own(topic, partition);
  }
}
