package io.stickyrack.internal.consumer;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.Sample;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.WakeupException;

/**
 * Feeds one consumer's metrics, which the core keeps in its assignor. A consumer may list several,
 * and the group may change between them, so all hear of everything.
 */
public final class Meter {
  /** So that one scrape, which asks for each value apart, sees one moment. */
  private static final long FRESH_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private static final long[] NO_BACKLOG = new long[4];

  /** That of the consumer's workers, as the core's metrics take it. */
  volatile Supplier<long[]> backlog = () -> NO_BACKLOG;

  final String logPrefix;
  final boolean hasOurAssignor;
  private final Internals kafka;
  private final List<NativeAssignor> cores = new ArrayList<>();

  /** That of the group's latest choice among ours, which has the leader's figures. */
  private volatile NativeAssignor chosen;

  /** The one that Kafka has told of this round's assignment, or null. */
  private NativeAssignor told;

  private Exception lastFailure;
  private List<Sample> samples;
  private long sampledAt;

  Meter(Internals kafka) {
    this.kafka = kafka;
    String prefix = "[Consumer clientId=" + kafka.clientId + ", groupId=" + group() + "] ";
    logPrefix = prefix.replaceAll("\\p{Cntrl}", "?");
    for (Object assignor : kafka.assignors) {
      // By name, since that class is not public.
      Class<?> parent = assignor.getClass().getSuperclass();
      if (parent.getName().equals("io.stickyrack.kafka.ConsumerAssignor")
          && Reflection.read(assignor, "core") instanceof NativeAssignor) {
        cores.add((NativeAssignor) Reflection.read(assignor, "core"));
      }
    }
    hasOurAssignor = !cores.isEmpty();
    if (cores.isEmpty()) {
      cores.add(NativeAssignor.forConsumer(Map.of()));
    }
    chosen = cores.get(0);
  }

  /** Returns the samples of a consumer that has done nothing, for their names. */
  public static List<Sample> catalogue() {
    try (NativeAssignor core = NativeAssignor.forConsumer(Map.of())) {
      return core.metrics(replicaRacks(null, Set.of(), Cluster.empty()), NO_BACKLOG);
    }
  }

  /** Returns the cause in words. */
  String joining(String cause) {
    String words = null;
    for (NativeAssignor core : cores) {
      words = core.onJoin(cause);
    }
    return words;
  }

  NativeAssignor core() {
    return chosen;
  }

  void told(NativeAssignor core) {
    told = core;
    chosen = core;
  }

  boolean roundTwoFollows() {
    return told != null && told.roundTwoFollows();
  }

  void synced() {
    for (NativeAssignor core : cores) {
      if (core != told) {
        Set<TopicPartition> held = kafka.subscriptions.assignedPartitions();
        FlatBuffer input = new FlatBuffer();
        input.put(held.size());
        for (TopicPartition partition : held) {
          input.putText(partition.topic());
          input.put(partition.partition());
        }
        input.putBlob((byte[]) null);
        core.onAssignment(kafka.identity().generation, input);
      }
    }
    told = null;
  }

  void lost(int partitions) {
    cores.forEach(core -> core.onLost(partitions));
  }

  /** An error may pass several of our layers, and is counted once. Null is a success. */
  void commitEnded(Exception error) {
    boolean isFailure = !(error instanceof WakeupException || error instanceof InterruptException);
    if (error != null && error != lastFailure && isFailure) {
      lastFailure = error;
      commitFailed();
    }
  }

  void commitFailed() {
    cores.forEach(NativeAssignor::onCommitFailure);
  }

  String group() {
    return kafka.group.groupId;
  }

  String clientId() {
    return kafka.clientId;
  }

  /** Returns the current values, always in the same order. Any thread may call it. */
  public synchronized List<Sample> samples() {
    if (samples == null || System.nanoTime() - sampledAt > FRESH_NANOS) {
      Set<TopicPartition> held = kafka.subscriptions.assignedPartitions();
      samples =
          chosen.metrics(replicaRacks(kafka.rack, held, kafka.metadata.fetch()), backlog.get());
      sampledAt = System.nanoTime();
    }
    return samples;
  }

  private static FlatBuffer replicaRacks(String rack, Set<TopicPartition> held, Cluster cluster) {
    FlatBuffer input = new FlatBuffer();
    input.putText(rack);
    input.put(held.size());
    for (TopicPartition partition : held) {
      PartitionInfo info = cluster.partition(partition);
      Node[] replicas = info == null ? new Node[0] : info.replicas();
      input.put(replicas.length);
      for (Node replica : replicas) {
        input.putText(replica == null ? null : replica.rack());
      }
    }
    return input;
  }
}
