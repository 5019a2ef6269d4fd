package io.stickyrack.internal.consumer;

import io.stickyrack.internal.consumer.Causes.Cause;
import io.stickyrack.internal.consumer.Spell.Stage;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.clients.consumer.RetriableCommitFailedException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.utils.Timer;

/** The polling thread's part in one run of ordered workers. The driver and its listener call in. */
final class Crew<K, V> {
  private static final Duration POLL = Duration.ofMillis(100);
  private static final long SHORTEST_SLICE_MS = 1;

  /** A slice is at most this part of the time since the last news, so a long wait is cheap. */
  private static final long SLICES_IN_A_WAIT = 8;

  final Spells spells;
  final Handovers handovers;
  private final ClassicDriver<K, V> driver;
  private final Internals kafka;
  private final WorkInternals internals;
  private final Dispatcher<K, V> dispatcher;
  private final Thread thread = Thread.currentThread();

  private boolean isStopping;
  private boolean wantsNothing;
  private boolean wasInterrupted;
  private boolean hasPollFailed;

  Crew(ClassicDriver<K, V> driver, Dispatcher<K, V> dispatcher) {
    this.driver = driver;
    kafka = driver.kafka;
    this.dispatcher = dispatcher;
    internals = new WorkInternals(kafka);
    spells = new Spells(driver, internals, dispatcher);
    handovers = new Handovers(driver, spells, this::noteInterrupt);
  }

  boolean isOnItsThread() {
    return Thread.currentThread() == thread;
  }

  void run() throws Exception {
    driver.batch.putBackUnfinished();
    driver.meter.backlog = dispatcher.books::backlog;
    driver.topics.onRecreated = spells::restart;
    internals.takeOver();
    try {
      spells.gain(driver.consumer.assignment());
      boolean goesOn = true;
      while (goesOn && kafka.subscriptions.hasAutoAssignedPartitions()) {
        goesOn = step();
      }
    } finally {
      spells.end(spells.all());
      dispatcher.close();
      driver.topics.onRecreated = partition -> {};
      internals.giveBack();
    }
    throwOutcome();
  }

  /** Returns false if the consumer is past use. */
  private boolean step() {
    try {
      if (dispatcher.failure.get() != null && !driver.retirement.isDue() && windDown(false)) {
        driver.unsubscribe();
      } else {
        take(driver.poll(POLL));
      }
    } catch (WakeupException e) {
      driver.retire();
    } catch (InterruptException e) {
      noteInterrupt();
    } catch (RuntimeException | Error e) {
      spells.distrustPositions();
      dispatcher.fail(e);
      if (hasPollFailed) {
        leaveNow();
        return false;
      }
      hasPollFailed = true;
    }
    return true;
  }

  /** The listener waits for the handlers, and commits if it can. */
  private void leaveNow() {
    try {
      driver.unsubscribe();
    } catch (RuntimeException e) {
      dispatcher.fail(e);
    }
  }

  private void throwOutcome() throws Exception {
    Throwable failure = dispatcher.failure.get();
    if (failure == null) {
      if (wasInterrupted) {
        throw new InterruptedException("the workers were interrupted, and have retired");
      }
      return;
    }
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
    if (failure instanceof Error) {
      throw (Error) failure;
    }
    throw (Exception) failure;
  }

  private void noteInterrupt() {
    Thread.interrupted();
    wasInterrupted = true;
    driver.retire();
  }

  private void take(ConsumerRecords<K, V> records) {
    for (TopicPartition partition : records.partitions()) {
      List<ConsumerRecord<K, V>> list = records.records(partition);
      Spell spell = spells.of(partition);
      if (spell == null || list.isEmpty()) {
        continue;
      } else if (spell.stage == Stage.OPENING) {
        driver.consumer.seek(partition, list.get(0).offset());
      } else {
        dispatcher.add(spell, list, internals.hashes);
      }
    }
    driver.batch.finish();
  }

  /** Comes before each of Kafka's polls, and returns what that must not read. */
  Set<TopicPartition> advance() {
    internals.hashes.endPoll();
    // A member that stops polling leaves the group, although its heartbeats were answered.
    long pollBy = System.currentTimeMillis() + kafka.group.rebalanceTimeoutMs;
    dispatcher.deliverUntil = Math.min(driver.session.sureUntil(), pollBy);
    dispatcher.turn();
    spells.advance();
    handovers.advance();
    return withheld();
  }

  /** The partitions that must not be read now. */
  Set<TopicPartition> withheld() {
    return Spells.partitions(
        spells.where(
            spell -> spell.stage != Stage.WORKING || dispatcher.full.contains(spell.partition)));
  }

  /**
   * Returns how long Kafka may poll. A worker cannot end that early, so when the consumer has
   * nothing to wait for, this waits in its place.
   */
  long plan(long sliceMs, Set<TopicPartition> withheld) {
    if (withheld.isEmpty()) {
      return sliceMs;
    }
    if (withheld.size() == kafka.subscriptions.assignedPartitions().size()
        && !spells.awaitsReply()
        && !kafka.isJoiningOrAboutTo()) {
      dispatcher.awaitNews(sliceMs);
      return 0;
    }
    long sinceNewsMs = System.currentTimeMillis() - dispatcher.newsAt;
    return Math.min(sliceMs, Math.max(sinceNewsMs / SLICES_IN_A_WAIT, SHORTEST_SLICE_MS));
  }

  /** Starts nothing more, and returns whether the member can leave. */
  boolean windDown(boolean isRetiring) {
    stop();
    List<Spell> done = spells.where(spell -> spell.stage == Stage.DONE);
    if (done.size() == spells.all().size() || !kafka.isMember()) {
      return true;
    }
    if (isRetiring && kafka.isCooperative && !wantsNothing && Handovers.haveWaited(done)) {
      // The group then revokes everything, and only the slow handlers' partitions wait.
      wantsNothing = true;
      Cause.RETIRING.rejoin(driver.consumer);
      internals.wantNothing();
    }
    return false;
  }

  private void stop() {
    isStopping = true;
    spells.halt(spells.all(), spells.patienceMs);
  }

  /** Comes before the application's listener. */
  void assigned(Collection<TopicPartition> gained) {
    handovers.keepClaims();
    spells.commits.synced();
    spells.gain(gained);
    if (isStopping) {
      stop();
    }
  }

  /** Runs the application's listener. Kafka must not see it fail, or it would skip steps. */
  void tell(Runnable callback) {
    try {
      callback.run();
    } catch (RuntimeException | Error e) {
      if (e instanceof InterruptException) {
        noteInterrupt();
      } else {
        dispatcher.fail(e);
      }
      stop();
    }
  }

  /** What {@code commitAsync} becomes, whose callback may be null. */
  void commit(Timer timer, OffsetCommitCallback callback) {
    Map<TopicPartition, OffsetAndMetadata> offsets = Map.of();
    KafkaException error = null;
    try {
      offsets = commit(timer);
    } catch (KafkaException e) {
      error = e instanceof TimeoutException ? new RetriableCommitFailedException(e) : e;
    }
    if (callback != null) {
      callback.onComplete(offsets, error);
    }
  }

  /** What {@code commitSync} becomes, whatever its offsets. Returns what is committed. */
  Map<TopicPartition, OffsetAndMetadata> commit(Timer timer) {
    List<Spell> all = spells.all();
    spells.commits.gather(all);
    if (!handovers.await(() -> all.stream().noneMatch(spells.commits::owes), timer)) {
      throw kafka.isMember()
          ? new TimeoutException("could not commit what the workers have finished in time")
          : new CommitFailedException();
    } else if (spells.commits.refusal != null) {
      throw spells.commits.refusal;
    }
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    all.stream()
        .filter(spell -> spell.committed != null)
        .forEach(spell -> offsets.put(spell.partition, spell.committed));
    return offsets;
  }
}
