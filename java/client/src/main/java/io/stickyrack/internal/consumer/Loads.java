package io.stickyrack.internal.consumer;

import static org.apache.kafka.clients.consumer.ConsumerConfig.CLIENT_ID_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.DEFAULT_API_TIMEOUT_MS_CONFIG;
import static org.apache.kafka.clients.consumer.ConsumerConfig.METRIC_REPORTER_CLASSES_CONFIG;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.consumer.Causes.Cause;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListOffsetsOptions;
import org.apache.kafka.clients.admin.ListOffsetsResult;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.TopicPartition;

/**
 * Fetches the end offsets that the core wants under {@code balance=load}. It has a thread and
 * connections of its own, since an overloaded application is seldom in {@code poll}.
 */
final class Loads {
  /** What is not answered by then is left out of this window. */
  private static final int TIMEOUT_MS = 5_000;

  private static final class End {
    final TopicPartition partition;
    final long offset;
    final long answeredAt = NativeAssignor.now();

    End(TopicPartition partition, long offset) {
      this.partition = partition;
      this.offset = offset;
    }
  }

  private final Internals kafka;
  private final Meter meter;
  private final Map<String, Object> configs;
  private final Semaphore assignments = new Semaphore(0);
  private Thread thread;
  private Admin admin;
  private boolean isFailing;
  private volatile boolean isClosed;

  /** The generation whose assignment the core wants to replace, or null. */
  private volatile Integer unevenIn;

  Loads(Internals kafka, Meter meter, Map<String, ?> configs) {
    this.kafka = kafka;
    this.meter = meter;
    this.configs = new HashMap<>(configs);
  }

  void synced() {
    if (thread == null && meter.core().untilMeasureMs() >= 0) {
      thread = new Thread(this::run, "stickyrack-loads");
      thread.setDaemon(true);
      thread.start();
    } else if (thread != null) {
      assignments.release();
    }
  }

  /** On the polling thread. A round that has begun since will see the loads anyway. */
  void rejoinIfUneven(Consumer<?, ?> consumer) {
    Integer generation = unevenIn;
    if (generation != null) {
      unevenIn = null;
      if (generation == kafka.identity().generation && !kafka.isJoiningOrAboutTo()) {
        Cause.LOAD.rejoin(consumer);
      }
    }
  }

  void close() {
    isClosed = true;
    if (thread != null) {
      thread.interrupt();
    }
  }

  private void run() {
    try {
      while (!isClosed) {
        NativeAssignor core = meter.core();
        long waitMs = core.untilMeasureMs();
        if (waitMs == 0) {
          measure(core);
        } else {
          assignments.tryAcquire(waitMs < 0 ? Long.MAX_VALUE : waitMs, TimeUnit.MILLISECONDS);
        }
      }
    } catch (InterruptedException closed) {
      // The consumer has been closed.
    } finally {
      if (admin != null) {
        Thread.interrupted();
        admin.close(Duration.ZERO);
      }
    }
  }

  private void measure(NativeAssignor core) throws InterruptedException {
    FlatBuffer wanted = core.beginToMeasure();
    if (!kafka.subscriptions.hasAutoAssignedPartitions()) {
      return;
    }
    List<End> ends = new ArrayList<>();
    Throwable failure = null;
    try {
      for (CompletableFuture<End> answer : ask(wanted)) {
        try {
          ends.add(answer.get());
        } catch (ExecutionException e) {
          failure = e.getCause();
        }
      }
    } catch (RuntimeException e) {
      failure = e;
    }
    if (failure != null && !isFailing && !isClosed) {
      Driver.LOG.warn(
          "{}stickyrack: cannot measure every load: {}", meter.logPrefix, failure.toString());
    }
    isFailing = failure != null;
    if (!ends.isEmpty()) {
      report(core, ends);
    }
  }

  private List<CompletableFuture<End>> ask(FlatBuffer wanted) {
    admin = admin == null ? newAdmin() : admin;
    List<CompletableFuture<End>> answers = new ArrayList<>();
    for (Map<TopicPartition, OffsetSpec> call : calls(wanted)) {
      ListOffsetsResult result =
          admin.listOffsets(call, new ListOffsetsOptions().timeoutMs(TIMEOUT_MS));
      for (TopicPartition partition : call.keySet()) {
        answers.add(
            result
                .partitionResult(partition)
                .toCompletionStage()
                .thenApply(answer -> new End(partition, answer.offset()))
                .toCompletableFuture());
      }
    }
    return answers;
  }

  /** Older clients fail a whole call if one of its topics has a partition with no leader. */
  private Collection<Map<TopicPartition, OffsetSpec>> calls(FlatBuffer wanted) {
    Cluster cluster = kafka.metadata.fetch();
    Map<String, String> callOfTopic = new HashMap<>();
    Map<String, Map<TopicPartition, OffsetSpec>> calls = new HashMap<>();
    for (int left = wanted.next(); left > 0; left--) {
      TopicPartition partition = new TopicPartition(wanted.nextText(), wanted.next());
      String call =
          callOfTopic.computeIfAbsent(
              partition.topic(), topic -> isWhole(cluster.partitionsForTopic(topic)) ? "" : topic);
      calls.computeIfAbsent(call, name -> new HashMap<>()).put(partition, OffsetSpec.latest());
    }
    return calls.values();
  }

  private static boolean isWhole(List<PartitionInfo> topic) {
    return !topic.isEmpty() && topic.stream().allMatch(partition -> partition.leader() != null);
  }

  private Admin newAdmin() {
    configs.keySet().removeIf(key -> key.startsWith("group.") || key.startsWith("stickyrack."));
    configs.remove(METRIC_REPORTER_CLASSES_CONFIG);
    configs.remove(DEFAULT_API_TIMEOUT_MS_CONFIG);
    configs.put(CLIENT_ID_CONFIG, kafka.clientId + "-loads");
    configs.put("enable.metrics.push", false);
    return Admin.create(configs);
  }

  private void report(NativeAssignor core, List<End> ends) {
    FlatBuffer input = new FlatBuffer();
    input.put(ends.size());
    for (End end : ends) {
      input.putText(end.partition.topic());
      input.put(end.partition.partition());
      input.putLong(end.offset);
    }
    // The core takes one time for all, and one slow broker must not skew the others' rates.
    long[] times = ends.stream().mapToLong(end -> end.answeredAt).sorted().toArray();
    int generation = kafka.identity().generation;
    if (core.onEnds(input, kafka.leadsSettledGroup(), times[times.length / 2])) {
      unevenIn = generation;
    }
  }
}
