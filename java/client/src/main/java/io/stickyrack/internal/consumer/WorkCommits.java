package io.stickyrack.internal.consumer;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeBooks;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.internals.RequestFuture;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.OffsetCommitResponse;

/** Commits what the workers have finished, one request at a time, and never blocks. */
final class WorkCommits {
  /** The core's member has the same, where auto-commit is off. */
  private static final int DEFAULT_INTERVAL_MS = 1_000;

  private final ClassicDriver<?, ?> driver;
  private final Internals kafka;
  private final NativeBooks books;
  private final Map<TopicPartition, Spell> spells;
  private final CommitRequests requests;
  private final int intervalMs;

  private final Map<Spell, OffsetAndMetadata> sent = new HashMap<>();
  private RequestFuture<ClientResponse> reply;
  private long sentAt;
  private long tickAt;
  private long retryAt;
  private Errors lastError = Errors.NONE;

  /** Why no commit of this member can succeed, or null. */
  KafkaException refusal;

  WorkCommits(ClassicDriver<?, ?> driver, NativeBooks books, Map<TopicPartition, Spell> spells) {
    this.driver = driver;
    kafka = driver.kafka;
    this.books = books;
    this.spells = spells;
    requests = new CommitRequests(kafka, driver.session, driver.meter);
    intervalMs = kafka.autoCommits ? kafka.autoCommitMs : DEFAULT_INTERVAL_MS;
    tickAt = System.currentTimeMillis() + intervalMs;
  }

  /**
   * Learns what is finished, which is then committed at once. Every record before a working
   * partition's position must be in the books.
   */
  void gather(Collection<Spell> some) {
    Map<TopicPartition, OffsetAndMetadata> positions = driver.topics.positions();
    FlatBuffer flat = new FlatBuffer();
    flat.put(some.size());
    for (Spell spell : some) {
      // We move a leaving partition's position back ourselves, which is no seek.
      OffsetAndMetadata position =
          spell.stage == Spell.Stage.WORKING ? positions.get(spell.partition) : null;
      flat.putText(spell.partition.topic());
      flat.put(spell.partition.partition());
      flat.putLong(position == null ? -1 : position.offset());
    }
    books.commits(flat);
    for (Spell spell : some) {
      long offset = flat.nextLong();
      String metadata = flat.nextText();
      if (offset >= 0) {
        spell.finished = new OffsetAndMetadata(offset, metadata);
      }
    }
  }

  /** Whether a commit of this spell is still to come, or to be answered. */
  boolean owes(Spell spell) {
    return refusal == null && (sent.containsKey(spell) || isToSend(spell));
  }

  /** An offset of a deleted topic must not land on a new one of its name. */
  private boolean isToSend(Spell spell) {
    return spell.isDirty() && !driver.topics.isMissing(spell.partition);
  }

  boolean awaitsReply() {
    return reply != null;
  }

  void advance() {
    if (reply != null && reply.isDone()) {
      conclude();
    }
    long now = System.currentTimeMillis();
    if (reply != null || now < retryAt || refusal != null) {
      return;
    }
    if (now >= tickAt) {
      tickAt = now + intervalMs;
      gather(spells.values());
    }
    driver.topics.look();
    for (Spell spell : spells.values()) {
      if (isToSend(spell)) {
        sent.put(spell, spell.finished);
      }
    }
    reply = sent.isEmpty() ? null : requests.trySend(offsets());
    sentAt = now;
    if (reply == null) {
      sent.clear();
    }
  }

  private Map<TopicPartition, OffsetAndMetadata> offsets() {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    sent.forEach((spell, offset) -> offsets.put(spell.partition, offset));
    return offsets;
  }

  private void conclude() {
    Map<TopicPartition, Errors> errors = errors(reply);
    Map<TopicPartition, OffsetAndMetadata> accepted = new HashMap<>();
    Errors worst = Errors.NONE;
    boolean hasShortened = false;
    for (Map.Entry<Spell, OffsetAndMetadata> entry : sent.entrySet()) {
      Spell spell = entry.getKey();
      OffsetAndMetadata offset = entry.getValue();
      Errors error = errors.getOrDefault(spell.partition, Errors.NETWORK_EXCEPTION);
      if (error == Errors.NONE) {
        spell.committed = offset;
        accepted.put(spell.partition, offset);
        continue;
      }
      worst = error;
      if (isTooLarge(error) && !offset.metadata().isEmpty()) {
        books.shortenMetadata(offset.metadata().length());
        hasShortened = true;
      } else if (error == Errors.UNKNOWN_TOPIC_OR_PARTITION && spell.isRevoked) {
        spell.committed = offset;
      } else if (isFinal(error)) {
        refusal = error.exception();
      }
    }
    reply = null;
    sent.clear();
    if (!accepted.isEmpty()) {
      driver.session.prove(sentAt);
      kafka.interceptors.onCommit(accepted);
    }
    if (hasShortened) {
      gather(spells.values());
    } else if (worst != Errors.NONE) {
      backOff(worst);
    }
    lastError = worst;
  }

  private static Map<TopicPartition, Errors> errors(RequestFuture<ClientResponse> reply) {
    Map<TopicPartition, Errors> errors = new HashMap<>();
    if (reply.succeeded()) {
      for (var topic : ((OffsetCommitResponse) reply.value().responseBody()).data().topics()) {
        for (var partition : topic.partitions()) {
          errors.put(
              new TopicPartition(topic.name(), partition.partitionIndex()),
              Errors.forCode(partition.errorCode()));
        }
      }
    }
    return errors;
  }

  private static boolean isTooLarge(Errors error) {
    return error == Errors.OFFSET_METADATA_TOO_LARGE || error == Errors.INVALID_COMMIT_OFFSET_SIZE;
  }

  private static boolean isFinal(Errors error) {
    return error == Errors.FENCED_INSTANCE_ID
        || error == Errors.GROUP_AUTHORIZATION_FAILED
        || error == Errors.TOPIC_AUTHORIZATION_FAILED;
  }

  private void backOff(Errors error) {
    retryAt = System.currentTimeMillis() + kafka.group.retryBackoffMs;
    // The answer to a join brings the generation to commit in, so that is no failure.
    if (error == Errors.ILLEGAL_GENERATION || error == Errors.REBALANCE_IN_PROGRESS) {
      return;
    }
    if (error == Errors.NOT_COORDINATOR || error == Errors.COORDINATOR_NOT_AVAILABLE) {
      kafka.forgetCoordinator("a commit was answered with " + error);
    }
    driver.meter.commitFailed();
    if (error != lastError) {
      Driver.LOG.warn(
          "{}stickyrack: the workers' commit failed: {}", driver.meter.logPrefix, error);
    }
  }

  /** A commit that a join refused can go now. */
  void synced() {
    retryAt = 0;
  }
}
