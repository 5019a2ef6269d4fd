package io.stickyrack.live;

import io.stickyrack.kafka.StickyrackConsumer;
import io.stickyrack.kafka.Workers;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** One consumer's run of workers on a thread of its own, with a listener that commits too much. */
class Shift<K> implements ConsumerRebalanceListener {
  final StickyrackConsumer<K, String> consumer;
  final Set<Integer> held = ConcurrentHashMap.newKeySet();
  final List<Integer> lost = new CopyOnWriteArrayList<>();

  /** Each revoked partition's position, as the listener saw it. */
  final Map<Integer, Long> positions = new ConcurrentHashMap<>();

  private final CompletableFuture<String> outcome = new CompletableFuture<>();
  Thread thread;

  Shift(Stage stage, Object... settings) {
    consumer = new StickyrackConsumer<>(stage.config(settings));
    consumer.subscribe(List.of(stage.topic), this);
  }

  Shift<K> start(Workers.Handler<K, String> handler, Workers.Options<? super K, Object> options) {
    thread =
        new Thread(
            () -> {
              try (consumer) {
                Workers.run(consumer, handler, options);
              } catch (IOException | InterruptedException e) {
                outcome.complete(e.getClass().getSimpleName());
              } catch (Exception e) {
                throw new AssertionError(e);
              }
              outcome.complete("returned");
            });
    thread.start();
    return this;
  }

  Shift<K> start(Workers.Handler<K, String> handler) {
    return start(handler, new Workers.Options<>());
  }

  /** Waits until the consumer has closed, and says how the workers ended. */
  String end() throws Exception {
    Stage.await("the workers to end", outcome::isDone);
    return outcome.get();
  }

  String stop() throws Exception {
    consumer.retire();
    return end();
  }

  @Override
  public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
    partitions.forEach(partition -> held.add(partition.partition()));
  }

  @Override
  public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
    partitions.forEach(it -> positions.put(it.partition(), consumer.position(it)));
    consumer.commitSync(
        partitions.stream().collect(Collectors.toMap(it -> it, it -> new OffsetAndMetadata(999))));
    consumer.commitAsync();
    partitions.forEach(partition -> held.remove(partition.partition()));
  }

  @Override
  public void onPartitionsLost(Collection<TopicPartition> partitions) {
    consumer.commitSync();
    partitions.forEach(partition -> lost.add(partition.partition()));
    held.removeAll(lost);
  }
}
