package io.stickyrack.internal.consumer;

import java.util.AbstractList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.internals.SubscriptionState;
import org.apache.kafka.common.TopicPartition;

/**
 * The records of the latest poll, and how far the application has got in them. Kafka's position is
 * past them all, and {@code close} commits it even when an exception has ended the loop.
 */
final class Batch<K, V> {
  /** From kafka-clients 4.0 on. */
  private static final boolean HAS_NEXT_OFFSETS =
      Arrays.stream(ConsumerRecords.class.getMethods())
          .anyMatch(method -> method.getName().equals("nextOffsets"));

  private final Consumer<K, V> consumer;
  private final SubscriptionState subscriptions;
  private final List<Watched> inHand = new ArrayList<>();

  Batch(Consumer<K, V> consumer, SubscriptionState subscriptions) {
    this.consumer = consumer;
    this.subscriptions = subscriptions;
  }

  /** Returns the same records, in lists that see how far they are read. */
  @SuppressWarnings("removal")
  ConsumerRecords<K, V> watch(ConsumerRecords<K, V> records) {
    Map<TopicPartition, List<ConsumerRecord<K, V>>> lists = new LinkedHashMap<>();
    for (TopicPartition partition : records.partitions()) {
      Watched list = new Watched(partition, records.records(partition));
      lists.put(partition, list);
      inHand.add(list);
    }
    return HAS_NEXT_OFFSETS
        ? new ConsumerRecords<>(lists, records.nextOffsets())
        : new ConsumerRecords<>(lists);
  }

  /** The application has come back for more, or commits its positions. */
  void finish() {
    inHand.clear();
  }

  /** The application commits these. */
  void finishBefore(Map<TopicPartition, OffsetAndMetadata> offsets) {
    for (Watched list : inHand) {
      OffsetAndMetadata commit = offsets.get(list.partition);
      while (commit != null
          && list.finished < list.size()
          && list.records.get(list.finished).offset() < commit.offset()) {
        list.finished++;
      }
    }
  }

  /** Moves each position back to its first unfinished record, unless the application moved it. */
  void putBackUnfinished() {
    for (Watched list : inHand) {
      if (list.finished < list.size() && list.end >= 0 && position(list.partition) == list.end) {
        consumer.seek(list.partition, list.records.get(list.finished).offset());
      }
    }
    finish();
  }

  /** Undoes a poll whose records the application must not see. */
  void putBack(ConsumerRecords<K, V> records) {
    watch(records);
    putBackUnfinished();
  }

  /** Returns -1 if there is none, as for a partition that an interceptor made up. */
  private long position(TopicPartition partition) {
    SubscriptionState.FetchPosition position =
        subscriptions.isAssigned(partition) ? subscriptions.position(partition) : null;
    return position == null ? -1 : position.offset;
  }

  /** A record is finished once its reader has asked for what follows it. */
  private final class Watched extends AbstractList<ConsumerRecord<K, V>> {
    final TopicPartition partition;
    final List<ConsumerRecord<K, V>> records;
    final long end;
    int finished;

    Watched(TopicPartition partition, List<ConsumerRecord<K, V>> records) {
      this.partition = partition;
      this.records = records;
      end = position(partition);
    }

    @Override
    public int size() {
      return records.size();
    }

    @Override
    public ConsumerRecord<K, V> get(int index) {
      ConsumerRecord<K, V> record = records.get(index);
      finished = Math.max(finished, index);
      return record;
    }

    @Override
    public Iterator<ConsumerRecord<K, V>> iterator() {
      return new Iterator<>() {
        private int next;

        @Override
        public boolean hasNext() {
          finished = Math.max(finished, next);
          return next < size();
        }

        @Override
        public ConsumerRecord<K, V> next() {
          if (!hasNext()) {
            throw new NoSuchElementException();
          }
          return records.get(next++);
        }
      };
    }
  }
}
