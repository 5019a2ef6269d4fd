package io.stickyrack.live;

import io.stickyrack.kafka.StickyrackConsumer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * A {@link Churn} of consumers that have no listener and handle no exception. Its argument is how
 * they commit: auto, sync, async or transactions. With assignor-only they are Kafka's own class.
 */
public final class ChurningConsumers {
  private final Stage stage;
  private final String mode;
  private final Churn churn;
  private final String output;

  private ChurningConsumers(Stage stage, String mode) throws Exception {
    this.stage = stage;
    this.mode = mode;
    churn = new Churn(stage);
    output = mode.equals("transactions") ? churn.watchOutput() : null;
  }

  public static void main(String[] arguments) {
    Stage.perform(
        arguments,
        (stage, own) -> {
          ChurningConsumers consumers = new ChurningConsumers(stage, own.get(0));
          consumers.churn.run(1, consumers::start);
        });
  }

  private Consumer<String, String> create() {
    switch (mode) {
      case "auto":
        return new StickyrackConsumer<>(stage.config());
      case "assignor-only":
        return new KafkaConsumer<>(
            stage.config(
                "partition.assignment.strategy", "io.stickyrack.kafka.CooperativeStickyAssignor"));
      default:
        return new StickyrackConsumer<>(stage.config("enable.auto.commit", false));
    }
  }

  /** Every other instance retires, and the rest just stop. */
  private Runnable start(int number) {
    Consumer<String, String> consumer = create();
    CompletableFuture<Void> stop = new CompletableFuture<>();
    CompletableFuture<Void> stopped = new CompletableFuture<>();
    new Thread(
            () -> {
              consume(consumer, number, stop);
              stopped.complete(null);
            })
        .start();
    return () -> {
      if (number % 2 == 0 && consumer instanceof StickyrackConsumer) {
        ((StickyrackConsumer<?, ?>) consumer).retire().join();
      }
      stop.complete(null);
      stopped.join();
    };
  }

  private void consume(Consumer<String, String> consumer, int number, CompletableFuture<?> stop) {
    Producer<String, String> producer = null;
    if (output != null) {
      producer = stage.producer(Map.of("transactional.id", stage.group + number));
      producer.initTransactions();
    }
    consumer.subscribe(List.of(stage.topic));
    while (!stop.isDone()) {
      ConsumerRecords<String, String> records = consumer.poll(Stage.POLL);
      if (producer == null) {
        records.forEach(record -> churn.note(record.value()));
      } else if (!records.isEmpty()) {
        transact(consumer, producer, records);
      }
      if (mode.equals("sync")) {
        consumer.commitSync();
      } else if (mode.equals("async")) {
        consumer.commitAsync();
      }
    }
    consumer.close();
  }

  private void transact(
      Consumer<String, String> consumer,
      Producer<String, String> producer,
      ConsumerRecords<String, String> records) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    producer.beginTransaction();
    for (var record : records) {
      producer.send(new ProducerRecord<>(output, record.value()));
      offsets.put(
          new TopicPartition(record.topic(), record.partition()),
          new OffsetAndMetadata(record.offset() + 1));
    }
    producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
    producer.commitTransaction();
  }
}
