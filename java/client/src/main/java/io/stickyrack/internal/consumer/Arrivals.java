package io.stickyrack.internal.consumer;

import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.NoOffsetForPartitionException;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/**
 * Clears the way for a gained partition's first fetch. Kafka has one connection to each broker, and
 * a fetch for quiet partitions holds it for {@code fetch.max.wait.ms}. We end such a fetch, and
 * keep the next one back until the gained partitions can be in it.
 */
final class Arrivals {
  /** A partition that has had a record since then will probably end its fetch soon by itself. */
  private static final long QUIET_MS = 50;

  private static final long POSITIONS_MS = 100;

  /** In a larger cluster a member reads from few of the brokers. */
  private static final int MAX_EARLY_CONNECTIONS = 12;

  private final Consumer<?, ?> consumer;
  private final Internals kafka;
  private final int fetchWaitMs;
  private final Map<TopicPartition, Long> deliveredAt = new HashMap<>();

  /** Gained, and not yet answered for by a broker. */
  private final Set<TopicPartition> arriving = new HashSet<>();

  private KafkaException failure;
  private long gainedAt;
  private boolean hasConnected;

  Arrivals(Consumer<?, ?> consumer, Internals kafka, Map<String, ?> configs) {
    this.consumer = consumer;
    this.kafka = kafka;
    fetchWaitMs = Defaults.milliseconds(configs, ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG);
  }

  void delivered(ConsumerRecords<?, ?> records) {
    Long now = System.currentTimeMillis();
    for (TopicPartition partition : records.partitions()) {
      deliveredAt.put(partition, now);
    }
  }

  void gained(Collection<TopicPartition> partitions) {
    hasConnected = false;
    deliveredAt.keySet().retainAll(consumer.assignment());
    deliveredAt.keySet().removeAll(Set.copyOf(partitions));
    if (partitions.isEmpty()) {
      return;
    }
    arriving.addAll(partitions);
    gainedAt = System.currentTimeMillis();
    Set<Node> leaders = new HashSet<>();
    for (TopicPartition partition : partitions) {
      leaders.add(source(partition));
    }
    leaders.remove(null);
    for (Node leader : leaders) {
      endQuietFetch(leader, keptFrom(leader));
    }
  }

  /**
   * Kafka looks no position up during a join, and the next join may begin at once. Past the limit
   * the lookup goes on between polls, while the kept partitions flow.
   */
  void awaitPositions() {
    Timer timer = Time.SYSTEM.timer(POSITIONS_MS);
    try {
      for (TopicPartition partition : arriving) {
        if (kafka.subscriptions.isAssigned(partition)) {
          consumer.position(partition, Duration.ofMillis(timer.remainingMs()));
          timer.update();
        }
      }
    } catch (WakeupException e) {
      consumer.wakeup();
    } catch (TimeoutException | NoOffsetForPartitionException | InterruptException e) {
      // Kafka's own lookup comes to the same.
    } catch (KafkaException e) {
      failure = e;
    }
  }

  /** Does not block. Throws what {@link #awaitPositions} kept from failing the rebalance. */
  void advance() {
    if (failure != null) {
      KafkaException e = failure;
      failure = null;
      throw e;
    }
    if (!hasConnected && kafka.isJoining()) {
      connectToLeaders();
    }
    if (arriving.isEmpty()) {
      return;
    }
    if (System.currentTimeMillis() - gainedAt > fetchWaitMs) {
      // Quiet partitions must not wait longer than what we set out to save.
      arriving.clear();
    } else {
      followRedirections();
    }
  }

  /** Handshakes take several round trips, which can pass while the group joins. */
  private void connectToLeaders() {
    Cluster cluster = kafka.metadata.fetch();
    Set<Node> leaders = new HashSet<>();
    for (String topic : consumer.subscription()) {
      for (PartitionInfo partition : cluster.partitionsForTopic(topic)) {
        leaders.add(partition.leader());
      }
    }
    leaders.remove(null);
    hasConnected = true;
    if (leaders.size() <= MAX_EARLY_CONNECTIONS) {
      leaders.forEach(kafka.network::tryConnect);
    }
  }

  /** A leader may send us on to a follower, whose connection may be held too. */
  private void followRedirections() {
    long now = System.currentTimeMillis();
    arriving.retainAll(consumer.assignment());
    Set<TopicPartition> answered = new HashSet<>();
    Set<Node> followers = new HashSet<>();
    for (TopicPartition partition : arriving) {
      if (kafka.subscriptions.preferredReadReplica(partition, now).isPresent()) {
        followers.add(source(partition));
        answered.add(partition);
      } else if (lag(partition) != null) {
        answered.add(partition);
      }
    }
    followers.remove(null);
    for (Node follower : followers) {
      Set<TopicPartition> kept = keptFrom(follower);
      if (!kept.isEmpty()) {
        endQuietFetch(follower, kept);
      }
    }
    arriving.removeAll(answered);
  }

  /** Whether a gained partition lacks its position. */
  boolean arePending() {
    for (TopicPartition partition : arriving) {
      if (kafka.subscriptions.isAssigned(partition)
          && !kafka.subscriptions.hasValidPosition(partition)) {
        return true;
      }
    }
    return false;
  }

  /** Those whose fetch would hold a connection that the gained partitions are about to need. */
  Set<TopicPartition> inTheWay() {
    if (!arePending()) {
      return Set.of();
    }
    Set<TopicPartition> quiet = new HashSet<>();
    for (TopicPartition partition : consumer.assignment()) {
      if (isQuiet(partition)) {
        quiet.add(partition);
      }
    }
    return quiet;
  }

  private Set<TopicPartition> keptFrom(Node node) {
    Set<TopicPartition> kept = new HashSet<>();
    for (TopicPartition partition : consumer.assignment()) {
      if (!arriving.contains(partition) && node.equals(source(partition))) {
        kept.add(partition);
      }
    }
    return kept;
  }

  private void endQuietFetch(Node node, Set<TopicPartition> kept) {
    long now = System.currentTimeMillis();
    Set<TopicPartition> redirected = new HashSet<>();
    for (TopicPartition partition : kept) {
      if (!kafka.subscriptions.isPaused(partition) && !isQuiet(partition)) {
        return;
      }
      if (kafka.subscriptions.preferredReadReplica(partition, now).isPresent()) {
        redirected.add(partition);
      }
    }
    if (kafka.abortRequests(node)) {
      // After a failed fetch Kafka goes back to the leader, whose connection may be held.
      long expiry = now + kafka.metadata.metadataExpireMs();
      for (TopicPartition partition : redirected) {
        kafka.subscriptions.updatePreferredReadReplica(partition, node.id(), () -> expiry);
      }
    }
  }

  private boolean isQuiet(TopicPartition partition) {
    Long lag = lag(partition);
    return (lag == null || lag <= 0)
        && System.currentTimeMillis() - deliveredAt.getOrDefault(partition, 0L) > QUIET_MS;
  }

  /** Returns null before the first fetch. */
  private Long lag(TopicPartition partition) {
    return kafka.subscriptions.partitionLag(partition, IsolationLevel.READ_COMMITTED);
  }

  /** The broker that a partition is fetched from, or null. */
  private Node source(TopicPartition partition) {
    Cluster cluster = kafka.metadata.fetch();
    var follower = kafka.subscriptions.preferredReadReplica(partition, System.currentTimeMillis());
    return follower.isPresent() ? cluster.nodeById(follower.get()) : cluster.leaderFor(partition);
  }
}
