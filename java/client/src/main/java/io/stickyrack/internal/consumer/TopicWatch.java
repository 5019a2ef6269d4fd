package io.stickyrack.internal.consumer;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;

/** Ties each position to a topic's id. Kafka ties it to the name, which a new topic can take. */
final class TopicWatch {
  private final Consumer<?, ?> consumer;
  private final Internals kafka;
  private final Map<String, Uuid> ids = new HashMap<>();

  /** A broker that lags may name one again. */
  private final Set<Uuid> deletedIds = new HashSet<>();

  private final Set<String> recreated = new HashSet<>();

  /** Gained and not fetched from yet, so the position may be of a newer topic than we know. */
  private final Set<TopicPartition> unfetched = new HashSet<>();

  /** Of a recreated topic, and to start at their commit, or else at the topic's start. */
  private final Set<TopicPartition> unplaced = new HashSet<>();

  /** Hears of each held partition of a topic that has been recreated. */
  java.util.function.Consumer<TopicPartition> onRecreated = partition -> {};

  private int metadataVersion = -1;

  TopicWatch(Consumer<?, ?> consumer, Internals kafka) {
    this.consumer = consumer;
    this.kafka = kafka;
  }

  /** Whether a topic has been recreated since the last {@link #look}. */
  boolean hasNews() {
    return kafka.metadata.updateVersion() != metadataVersion
        && kafka.metadata.topicIds().entrySet().stream()
            .anyMatch(topic -> replaces(topic.getKey(), topic.getValue()));
  }

  private boolean replaces(String topic, Uuid id) {
    return !id.equals(ids.getOrDefault(topic, id)) && !deletedIds.contains(id);
  }

  /** Brings the positions into line with the metadata, without a request. */
  void look() {
    int version = kafka.metadata.updateVersion();
    if (version != metadataVersion) {
      metadataVersion = version;
      kafka.metadata.topicIds().forEach(this::note);
      suspendMissing();
    }
    unfetched.removeIf(
        partition ->
            !kafka.subscriptions.isAssigned(partition)
                || kafka.subscriptions.partitionLag(partition, IsolationLevel.READ_UNCOMMITTED)
                    != null);
  }

  private void note(String topic, Uuid id) {
    if (!replaces(topic, id)) {
      ids.putIfAbsent(topic, id);
      return;
    }
    deletedIds.add(ids.put(topic, id));
    recreated.add(topic);
    Driver.LOG.warn("stickyrack: topic {} was made again, and is read from its start", topic);
    for (TopicPartition partition : consumer.assignment()) {
      if (partition.topic().equals(topic)) {
        onRecreated.accept(partition);
        if (unfetched.contains(partition)) {
          unplaced.add(partition);
        } else {
          consumer.seek(partition, 0);
        }
      }
    }
  }

  /**
   * Before a join Kafka retries its auto-commit until the rebalance times out, if a partition in it
   * is gone. It leaves out a position that awaits validation, and keeps it for the topic's return.
   */
  private void suspendMissing() {
    Cluster cluster = kafka.metadata.fetch();
    kafka
        .subscriptions
        .allConsumed()
        .forEach(
            (partition, position) -> {
              if (cluster.partition(partition) == null) {
                var epoch =
                    position.leaderEpoch().or(() -> kafka.metadata.lastSeenLeaderEpoch(partition));
                consumer.seek(partition, new OffsetAndMetadata(position.offset(), epoch, ""));
              }
            });
  }

  void gained(Collection<TopicPartition> partitions) {
    unfetched.addAll(partitions);
    look();
    partitions.stream().filter(it -> recreated.contains(it.topic())).forEach(unplaced::add);
  }

  /** Asks the coordinator where the partitions of a recreated topic start. */
  void place() {
    if (unplaced.isEmpty()) {
      return;
    }
    unplaced.retainAll(consumer.assignment());
    Map<TopicPartition, OffsetAndMetadata> commits = consumer.committed(Set.copyOf(unplaced));
    for (TopicPartition partition : unplaced) {
      OffsetAndMetadata commit = commits.get(partition);
      if (commit == null) {
        consumer.seekToBeginning(Set.of(partition));
      } else {
        consumer.seek(partition, commit);
      }
    }
    unplaced.clear();
  }

  /** Kafka has no metadata for a topic that it has unsubscribed from, which is not missing. */
  boolean isMissing(TopicPartition partition) {
    return kafka.metadata.fetch().partition(partition) == null
        && kafka.subscriptions.subscription().contains(partition.topic());
  }

  /** The positions that are worth a commit. */
  Map<TopicPartition, OffsetAndMetadata> positions() {
    look();
    Cluster cluster = kafka.metadata.fetch();
    Map<TopicPartition, OffsetAndMetadata> positions = kafka.subscriptions.allConsumed();
    positions.keySet().removeIf(it -> unplaced.contains(it) || cluster.partition(it) == null);
    return positions;
  }
}
