package io.stickyrack.live;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.stickyrack.kafka.Handover;
import io.stickyrack.kafka.StickyrackConsumer;
import io.stickyrack.kafka.Workers;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.FencedInstanceIdException;

/** One kafka-clients consumer that keeps the contract in tests/live/README.md. */
public final class Member implements ConsumerRebalanceListener {
  private static final Duration POLL = Duration.ofMillis(200);
  private static final Duration COMMIT_TIMEOUT = Duration.ofSeconds(15);

  private static final CompletableFuture<Void> STOP = new CompletableFuture<>();

  private final Arguments arguments;
  private final Consumer<byte[], byte[]> consumer;
  private final Map<TopicPartition, OffsetAndMetadata> uncommitted = new HashMap<>();
  private final AtomicLong stallMs = new AtomicLong();
  private final boolean commitsByHand;
  private volatile long processMs;
  private volatile long revokeMs;

  private Member(Arguments arguments) {
    this.arguments = arguments;
    commitsByHand = arguments.is("commit", "manual");
    processMs = arguments.number("process_ms");
    revokeMs = arguments.number("revoke_ms");
    Map<String, Object> config = arguments.consumerConfig();
    consumer =
        arguments.isKafkas() ? new KafkaConsumer<>(config) : new StickyrackConsumer<>(config);
  }

  public static void main(String[] arguments) {
    System.setProperty("java.util.logging.SimpleFormatter.format", "%1$tT.%1$tL %4$s %5$s%6$s%n");
    Events.watchLog();
    Events.warmUp();
    // On SIGTERM the JVM would exit with 143 as soon as its hooks return.
    CompletableFuture<Integer> status = new CompletableFuture<>();
    Runnable finish =
        () -> {
          STOP.complete(null);
          Runtime.getRuntime().halt(status.join());
        };
    Runtime.getRuntime().addShutdownHook(new Thread(finish));
    try {
      new Member(new Arguments(arguments)).run();
      Events.write("stopped");
      status.complete(0);
    } catch (Exception | Error e) {
      e.printStackTrace();
      Events.write("fatal", "error", e.getCause() == null ? e.toString() : e + ": " + e.getCause());
    } finally {
      status.complete(1);
      finish.run();
    }
  }

  private void run() throws Exception {
    Thread commands = new Thread(this::obeyCommands);
    commands.setDaemon(true);
    commands.start();
    consumer.subscribe(arguments.list("topics"), this);
    if (arguments.text("workers") == null) {
      pollUntilStopped();
    } else {
      runWorkers();
    }
    consumer.close();
  }

  private void runWorkers() throws Exception {
    var options = new Workers.Options<>().concurrency((int) arguments.number("workers"));
    if (arguments.text("order") != null) {
      options.order(Workers.Order.valueOf(arguments.text("order").toUpperCase(Locale.ROOT)));
    }
    STOP.thenRun(consumer::wakeup);
    Workers.run(consumer, this::handle, options);
  }

  private void handle(ConsumerRecord<byte[], byte[]> record) throws InterruptedException {
    long began = System.currentTimeMillis();
    String key = record.key() == null ? null : new String(record.key(), UTF_8);
    Thread.sleep(key != null && arguments.is("stuck_key", key) ? Long.MAX_VALUE : processMs);
    Events.write(
        "record",
        "topic",
        record.topic(),
        "partition",
        record.partition(),
        "offset",
        record.offset(),
        "key",
        key,
        "began",
        began);
  }

  private void pollUntilStopped() {
    long commitAt = 0;
    while (!STOP.isDone()) {
      for (ConsumerRecord<byte[], byte[]> record : consumer.poll(POLL)) {
        process(record);
        // Auto-commit covers the whole batch, so that must be finished.
        if (STOP.isDone() && commitsByHand) {
          break;
        }
      }
      if (System.currentTimeMillis() >= commitAt) {
        commit();
        commitAt = System.currentTimeMillis() + arguments.commitMs();
      }
      sleep(stallMs.getAndSet(0));
    }
    commit();
  }

  private void process(ConsumerRecord<byte[], byte[]> record) {
    sleep(processMs);
    Events.write(
        "record",
        "topic",
        record.topic(),
        "partition",
        record.partition(),
        "offset",
        record.offset());
    if (commitsByHand) {
      uncommitted.put(
          new TopicPartition(record.topic(), record.partition()),
          new OffsetAndMetadata(record.offset() + 1));
    }
  }

  private void commit() {
    if (uncommitted.isEmpty()) {
      return;
    }
    try {
      consumer.commitSync(new HashMap<>(uncommitted), COMMIT_TIMEOUT);
    } catch (FencedInstanceIdException e) {
      throw e;
    } catch (KafkaException e) {
      System.err.println("a commit failed: " + e);
      return;
    }
    Events.write(
        "committed",
        "offsets",
        uncommitted.entrySet().stream()
            .map(e -> List.of(e.getKey().topic(), e.getKey().partition(), e.getValue().offset()))
            .collect(Collectors.toList()));
    uncommitted.clear();
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    Events.writePartitions("assigned", partitions);
    ConsumerGroupMetadata group = consumer.groupMetadata();
    Events.write("joined", "generation", group.generationId(), "member_id", group.memberId());
    if (arguments.is("plain", "true") && arguments.is("resume", "true")) {
      Handover.resume(consumer);
    }
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    if (partitions.isEmpty()) {
      return;
    }
    Events.writePartitions("revoking", partitions);
    sleep(revokeMs);
    commit();
    if (arguments.isKafkas() && arguments.is("commit", "auto")) {
      // As docs/java.md says: Kafka's auto-commit leaves out what was read during the rejoin.
      consumer.commitSync(COMMIT_TIMEOUT);
    }
    uncommitted.keySet().removeAll(partitions);
    Events.writePartitions("revoked", partitions);
  }

  @Override
  public void onPartitionsLost(Collection<TopicPartition> partitions) {
    uncommitted.keySet().removeAll(partitions);
    Events.writePartitions("lost", partitions);
  }

  private void obeyCommands() {
    try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        obey(line.split(" "));
      }
    } catch (IOException | JMException e) {
      throw new IllegalStateException(e);
    } finally {
      STOP.complete(null);
    }
  }

  private void obey(String[] command) throws JMException {
    switch (command[0]) {
      case "stats":
        Events.write("stats", "stats", readCounters());
        break;
      case "retire":
        ((StickyrackConsumer<?, ?>) consumer).retire().thenRun(() -> STOP.complete(null));
        break;
      case "revoke_ms":
        revokeMs = Long.parseLong(command[1]);
        break;
      case "process_ms":
        processMs = Long.parseLong(command[1]);
        break;
      case "stall":
        stallMs.set(Long.parseLong(command[1]));
        break;
      default:
        throw new IllegalArgumentException("unknown command " + command[0]);
    }
  }

  private static Map<String, Object> readCounters() throws JMException {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    Map<String, Object> counters = new TreeMap<>();
    for (ObjectName name : server.queryNames(new ObjectName("io.stickyrack:*"), null)) {
      for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
        counters.put(attribute.getName(), server.getAttribute(name, attribute.getName()));
      }
    }
    return counters;
  }

  private static void sleep(long ms) {
    try {
      if (ms > 0) {
        Thread.sleep(ms);
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
