package io.stickyrack.internal.consumer;

import static io.stickyrack.internal.consumer.Reflection.field;
import static io.stickyrack.internal.consumer.Reflection.read;
import static io.stickyrack.internal.consumer.Reflection.write;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.internals.RequestFuture;
import org.apache.kafka.clients.consumer.internals.SubscriptionState;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Deserializer;

/** As {@link Internals}, for what only workers use. It is looked up when they start. */
final class WorkInternals {
  final KeyHashes hashes;

  private final Internals kafka;
  private final boolean usedToAutoCommit;
  private final Field autoCommitEnabled;
  private final Method sendOffsetFetch;
  private final Field subscription = field(SubscriptionState.class, "subscription");
  private final Field pattern = field(SubscriptionState.class, "subscribedPattern");
  private final Object keyHolder;
  private final Field keyField;
  private final Deserializer<?> keyDeserializer;

  WorkInternals(Internals kafka) {
    this.kafka = kafka;
    usedToAutoCommit = kafka.autoCommits;
    Class<?> coordinator = kafka.monitor().getClass();
    autoCommitEnabled = field(coordinator, "autoCommitEnabled");
    sendOffsetFetch = Reflection.method(coordinator, "sendOffsetFetchRequest", Set.class);
    // Nearly every release of kafka-clients has moved the deserializer.
    Object holder = kafka.consumer;
    holder = has(holder, "deserializers") ? holder : inside(read(holder, "fetcher"), "fetchConfig");
    keyHolder = inside(inside(holder, "deserializers"), "keyDeserializerPlugin");
    keyField =
        field(keyHolder.getClass(), has(keyHolder, "instance") ? "instance" : "keyDeserializer");
    keyDeserializer = (Deserializer<?>) read(keyHolder, keyField);
    hashes = new KeyHashes(keyDeserializer);
  }

  private static boolean has(Object holder, String name) {
    return Reflection.findField(holder.getClass(), name) != null;
  }

  private static Object inside(Object holder, String name) {
    return has(holder, name) ? read(holder, name) : holder;
  }

  /** Kafka would commit its positions, which are past what is queued, at a join and in close. */
  void takeOver() {
    setAutoCommit(false);
    write(keyHolder, keyField, hashes);
  }

  void giveBack() {
    setAutoCommit(usedToAutoCommit && kafka.subscriptions.assignedPartitions().isEmpty());
    write(keyHolder, keyField, keyDeserializer);
  }

  private void setAutoCommit(boolean isOn) {
    write(kafka.monitor(), autoCommitEnabled, isOn);
    kafka.autoCommits = isOn;
  }

  /** Unlike {@code committed}, it does not block, or displace Kafka's own lookup. */
  @SuppressWarnings("unchecked")
  RequestFuture<Map<TopicPartition, OffsetAndMetadata>> fetchCommitted(
      Set<TopicPartition> partitions) {
    return (RequestFuture<Map<TopicPartition, OffsetAndMetadata>>)
        Reflection.call(kafka.monitor(), sendOffsetFetch, partitions);
  }

  /** Subscribes to nothing and stays a member, which Kafka's {@code subscribe} cannot. */
  void wantNothing() {
    synchronized (kafka.subscriptions) {
      write(kafka.subscriptions, pattern, null);
      write(kafka.subscriptions, subscription, new HashSet<String>());
    }
  }
}
