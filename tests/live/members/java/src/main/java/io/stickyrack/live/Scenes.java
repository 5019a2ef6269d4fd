package io.stickyrack.live;

import static io.stickyrack.live.Stage.POLL;
import static io.stickyrack.live.Stage.await;
import static io.stickyrack.live.Stage.read;

import io.stickyrack.internal.Sample;
import io.stickyrack.internal.consumer.Meter;
import io.stickyrack.internal.consumer.Roster;
import io.stickyrack.kafka.StickyrackConsumer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;

/** The scenes of test_java_consumer.py, on two partitions. The first argument names the method. */
public final class Scenes {
  private final Stage stage;
  private final List<String> options;
  private final List<String> heard = new ArrayList<>();

  private Scenes(Stage stage, List<String> options) {
    this.stage = stage;
    this.options = options;
  }

  public static void main(String[] arguments) {
    Stage.perform(
        arguments,
        (stage, own) -> Scenes.class.getDeclaredMethod(own.get(0)).invoke(new Scenes(stage, own)));
  }

  /** With the option stock it is Kafka's class with our assignor, as the control. */
  private Consumer<String, String> create(Object... settings) {
    var config = stage.config(settings);
    if (!options.contains("stock")) {
      return new StickyrackConsumer<>(config);
    }
    config.put("partition.assignment.strategy", "io.stickyrack.kafka.CooperativeStickyAssignor");
    return new KafkaConsumer<>(config);
  }

  /** Commits on revocation, and leaves {@code onPartitionsLost} at its default. */
  private class Listener implements ConsumerRebalanceListener {
    private final Consumer<?, ?> consumer;

    Listener(Consumer<?, ?> consumer) {
      this.consumer = consumer;
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
      heard.add("assigned " + partitions.size());
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
      heard.add("revoked " + partitions.size());
      consumer.commitSync();
    }
  }

  /** Adds a member that takes one partition, and then polls no more, so that no join can end. */
  private void holdJoinOpen(Consumer<String, String> consumer) throws Exception {
    Consumer<String, String> idle = create();
    idle.subscribe(List.of(stage.topic));
    await(
        "a partition each",
        () -> {
          consumer.poll(POLL);
          idle.poll(POLL);
          return consumer.assignment().size() == 1 && idle.assignment().size() == 1;
        });
    // Kafka looks no position up during a join.
    consumer.assignment().forEach(consumer::position);
    await(
        "the join",
        () -> {
          // The end of the round before it, which may still be on its way, cancels this.
          consumer.enforceRebalance();
          return consumer.poll(POLL).isEmpty() && !stage.isStable();
        });
  }

  void leaveDuringJoin() throws Exception {
    Consumer<String, String> consumer = create("enable.auto.commit", !options.contains("manual"));
    if (options.contains("listener")) {
      consumer.subscribe(List.of(stage.topic), new Listener(consumer));
    } else {
      consumer.subscribe(List.of(stage.topic));
    }
    await(
        "both partitions", () -> consumer.poll(POLL).isEmpty() && !consumer.assignment().isEmpty());
    consumer.commitSync();
    holdJoinOpen(consumer);
    stage.send(80);
    read(consumer, 40);
    try {
      if (options.contains("unsubscribe")) {
        consumer.unsubscribe();
      } else if (options.contains("options")) {
        consumer.close(CloseOptions.timeout(java.time.Duration.ofSeconds(30)));
      } else {
        consumer.close();
      }
    } catch (KafkaException e) {
      stage.report("threw", true);
    }
    stage.report("committed", stage.committed());
    if (!options.contains("stock")) {
      await("the member to be gone", () -> stage.describe().members().size() == 1);
    }
  }

  void commitDuringJoin() throws Exception {
    Consumer<String, String> consumer = create("auto.commit.interval.ms", 3000);
    consumer.subscribe(List.of(stage.topic));
    holdJoinOpen(consumer);
    stage.send(20);
    read(consumer, 10);
    consumer.commitSync();
    stage.report("sync", stage.committed());

    stage.send(20);
    read(consumer, 10);
    // During a join it waits only briefly for the broker, so a busy one makes it fail.
    await(
        "a commitAsync that succeeds",
        () -> {
          CompletableFuture<String> outcome = new CompletableFuture<>();
          consumer.commitAsync((offsets, error) -> outcome.complete(offsets.size() + " " + error));
          stage.report("async", stage.committed());
          await("the callback", () -> consumer.poll(POLL).isEmpty() && outcome.isDone());
          stage.report("callback", outcome.get());
          return outcome.get().endsWith("null");
        });

    stage.send(20);
    read(consumer, 10);
    await("an auto-commit", () -> consumer.poll(POLL).isEmpty() && stage.committed() == 30);
    stage.report("joined", stage.isStable());
  }

  void throwInBatch() throws Exception {
    stage.send(20);
    int processed = 0;
    try (Consumer<String, String> consumer = create()) {
      consumer.subscribe(List.of(stage.topic));
      while (true) {
        for (var record : consumer.poll(POLL)) {
          if (record.offset() == 3) {
            throw new UnsupportedOperationException();
          }
          processed++;
        }
      }
    } catch (UnsupportedOperationException expected) {
      stage.report("lost", stage.committed() - processed);
    }
  }

  void failInAssigned() throws Exception {
    stage.send(2);
    Consumer<String, String> consumer = create();
    consumer.subscribe(
        Pattern.compile(stage.topic),
        new Listener(consumer) {
          @Override
          public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            super.onPartitionsAssigned(partitions);
            if (heard.size() == 1) {
              throw new IllegalStateException("no state");
            }
          }
        });
    try {
      read(consumer, 2);
    } catch (KafkaException e) {
      heard.add(e.getCause().getMessage());
    }
    read(consumer, 2);
    stage.report("heard", heard);
  }

  void pauseThroughJoin() throws Exception {
    Consumer<String, String> consumer = create("enable.auto.commit", false);
    consumer.subscribe(List.of(stage.topic));
    await(
        "both partitions", () -> consumer.poll(POLL).isEmpty() && !consumer.assignment().isEmpty());
    consumer.pause(Set.of(new TopicPartition(stage.topic, 0)));
    int generation = consumer.groupMetadata().generationId();
    consumer.enforceRebalance();
    await(
        "the next generation",
        () ->
            consumer.poll(POLL).isEmpty() && consumer.groupMetadata().generationId() > generation);
    stage.send(2);
    read(consumer, 1);
    stage.report("paused", consumer.paused().stream().map(TopicPartition::partition).toArray());
  }

  void deleteTopic() throws Exception {
    String doomed = stage.createTopic("-doomed");
    Consumer<String, String> consumer = create("allow.auto.create.topics", false);
    consumer.subscribe(List.of(stage.topic, doomed));
    await(
        "four partitions",
        () -> consumer.poll(POLL).isEmpty() && consumer.assignment().size() == 4);
    consumer.assignment().forEach(consumer::position);
    stage.admin.deleteTopics(List.of(doomed)).all().get();
    // Kafka alone takes max.poll.interval.ms, which is longer than we wait.
    await("a rebalance", () -> consumer.poll(POLL).isEmpty() && consumer.assignment().size() < 4);
    stage.report("held", consumer.assignment().size());
  }

  /** The survivor's fetch for its own partition would last for longer than we wait. */
  void gainBesideIdleFetch() throws Exception {
    Object[] patient = {
      "fetch.max.wait.ms", 200_000, "request.timeout.ms", 300_000, "client.rack", options.get(1)
    };
    Consumer<String, String> survivor = create(patient);
    Consumer<String, String> leaver = create();
    survivor.subscribe(List.of(stage.topic));
    leaver.subscribe(List.of(stage.topic));
    await(
        "a partition each",
        () -> {
          survivor.poll(POLL);
          leaver.poll(POLL);
          return survivor.assignment().size() == 1 && leaver.assignment().size() == 1;
        });
    stage.send(2);
    read(survivor, 1);
    read(leaver, 1);
    TopicPartition moved = leaver.assignment().iterator().next();
    stage
        .producer(Map.of())
        .send(new ProducerRecord<>(stage.topic, moved.partition(), "", ""))
        .get();
    survivor.poll(POLL);
    leaver.close();
    read(survivor, 1);
    stage.report("position", survivor.position(moved));
  }

  /** Reports the metrics of its causes and failures that are not 0. */
  void overrunThePollInterval() throws Exception {
    Consumer<String, String> consumer =
        create("max.poll.interval.ms", 15_000, "auto.commit.interval.ms", 3_600_000);
    consumer.subscribe(List.of(stage.topic));
    stage.send(2);
    read(consumer, 2);
    await("the member to leave", () -> stage.describe().members().isEmpty());
    try {
      consumer.commitSync();
    } catch (CommitFailedException expected) {
      read(consumer, 2);
    }
    consumer.enforceRebalance("a reason of its own");
    Meter meter = Roster.open().keySet().iterator().next();
    await(
        "the rebalance",
        () ->
            consumer.poll(POLL).isEmpty()
                && meter.samples().stream()
                    .anyMatch(it -> it.cause.equals("application") && it.value > 0));
    for (Sample sample : meter.samples()) {
      if (sample.value > 0 && (!sample.cause.isEmpty() || sample.name.matches(".*(lost|fail).*"))) {
        stage.report(sample.cause.isEmpty() ? sample.name : sample.cause, sample.value);
      }
    }
  }

  void retire() throws Exception {
    var consumer =
        (StickyrackConsumer<String, String>)
            (options.contains("static")
                ? create("group.instance.id", "pod-0", "session.timeout.ms", 300_000)
                : create("group.protocol", "consumer"));
    consumer.subscribe(List.of(stage.topic));
    stage.send(10);
    read(consumer, 10);
    CompletableFuture<Void> retired = consumer.retire();
    await("the retirement", () -> consumer.poll(POLL).isEmpty() && retired.isDone());
    stage.report("later", consumer.poll(POLL).count());
    consumer.close();
    stage.report("members", stage.describe().members().size());
    stage.report("committed", stage.committed());
  }
}
