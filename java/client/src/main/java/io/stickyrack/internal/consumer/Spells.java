package io.stickyrack.internal.consumer;

import io.stickyrack.internal.NativeBooks;
import io.stickyrack.internal.consumer.Spell.Stage;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.internals.RequestFuture;
import org.apache.kafka.common.TopicPartition;

/** Takes each of the workers' partitions through its {@linkplain Stage stages}, never blocking. */
final class Spells {
  /** For how long one that is done waits for others, so that they move in the same round. */
  private static final long COMPANY_MS = 500;

  final WorkCommits commits;

  /** For how long a handover waits for a running handler, while the member goes on polling. */
  final long patienceMs;

  private final Map<TopicPartition, Spell> all = new HashMap<>();
  private final ClassicDriver<?, ?> driver;
  private final Internals kafka;
  private final WorkInternals internals;
  private final Dispatcher<?, ?> dispatcher;

  private RequestFuture<Map<TopicPartition, OffsetAndMetadata>> lookup;
  private List<Spell> lookedUp;
  private long lookupAt;

  Spells(ClassicDriver<?, ?> driver, WorkInternals internals, Dispatcher<?, ?> dispatcher) {
    this.driver = driver;
    kafka = driver.kafka;
    this.internals = internals;
    this.dispatcher = dispatcher;
    commits = new WorkCommits(driver, dispatcher.books, all);
    patienceMs = Math.max(NativeBooks.handoverWaitMs(), kafka.group.rebalanceTimeoutMs);
  }

  /** Returns null if the partition is not held. */
  Spell of(TopicPartition partition) {
    return all.get(partition);
  }

  List<Spell> of(Collection<TopicPartition> partitions) {
    return partitions.stream().filter(all::containsKey).map(all::get).collect(Collectors.toList());
  }

  List<Spell> all() {
    return new ArrayList<>(all.values());
  }

  List<Spell> where(Predicate<Spell> test) {
    List<Spell> found = new ArrayList<>();
    for (Spell spell : all.values()) {
      if (test.test(spell)) {
        found.add(spell);
      }
    }
    return found;
  }

  static Set<TopicPartition> partitions(List<Spell> spells) {
    return spells.stream().map(spell -> spell.partition).collect(Collectors.toSet());
  }

  void gain(Collection<TopicPartition> partitions) {
    partitions.forEach(partition -> all.computeIfAbsent(partition, Spell::new));
    open();
  }

  /** What the books hold of a deleted topic says nothing of the new one. */
  void restart(TopicPartition partition) {
    Spell spell = all.get(partition);
    if (spell != null && spell.stage != Stage.OPENING) {
      spell.finished = null;
      spell.committed = null;
      if (spell.stage == Stage.WORKING) {
        dispatcher.hold(partition, null);
      } else {
        dispatcher.forget(partition);
      }
    }
  }

  /** Starts nothing more of these, and waits for what runs for so long at most. */
  void halt(List<Spell> spells, long waitMs) {
    long until = System.currentTimeMillis() + waitMs;
    List<Spell> working = new ArrayList<>(spells);
    working.removeIf(spell -> spell.stage != Stage.WORKING);
    if (!working.isEmpty()) {
      // A halted partition takes no note of transaction markers that were read after its records.
      commits.gather(working);
      dispatcher.tellPoller();
    }
    for (Spell spell : spells) {
      if (spell.stage.compareTo(Stage.FINISHING) <= 0) {
        spell.until = spell.stage == Stage.FINISHING ? Math.min(spell.until, until) : until;
        spell.stage = Stage.FINISHING;
        dispatcher.halt(spell.partition);
      }
    }
  }

  /** After a poll has failed, a position may be past records that never reached the books. */
  void distrustPositions() {
    all.keySet().forEach(dispatcher::halt);
  }

  /** Commits nothing more of these. */
  void end(List<Spell> spells) {
    for (Spell spell : spells) {
      dispatcher.forget(spell.partition);
      spell.stage = Stage.OVER;
      all.remove(spell.partition);
    }
  }

  boolean awaitsReply() {
    return lookup != null || commits.awaitsReply();
  }

  void advance() {
    open();
    long now = System.currentTimeMillis();
    List<Spell> finished =
        where(spell -> spell.stage == Stage.FINISHING && hasFinished(spell, now));
    if (!finished.isEmpty()) {
      commits.gather(finished);
      finished.forEach(spell -> enter(spell, Stage.COMMITTING, now + Leaving.DEFAULT_TIMEOUT_MS));
    }
    commits.advance();
    if (commits.refusal != null) {
      dispatcher.failure.compareAndSet(null, commits.refusal);
    }
    for (Spell spell : all.values()) {
      if (spell.stage == Stage.COMMITTING && hasCommitted(spell, now)) {
        enter(spell, Stage.DONE, now + COMPANY_MS);
      }
    }
  }

  private void enter(Spell spell, Stage stage, long until) {
    spell.stage = stage;
    spell.until = until;
    dispatcher.tellPoller();
  }

  private boolean hasFinished(Spell spell, long now) {
    boolean isBusy = dispatcher.halt(spell.partition);
    if (isBusy && now >= spell.until) {
      warn("a handler is stuck on {}, which is handed over with that record unfinished", spell);
    }
    return !isBusy || now >= spell.until;
  }

  private boolean hasCommitted(Spell spell, long now) {
    boolean owes = commits.owes(spell);
    if (owes && now >= spell.until) {
      warn("the last commit of {} did not get through, so some records will be repeated", spell);
    }
    return !owes || now >= spell.until;
  }

  private void warn(String line, Spell spell) {
    Driver.LOG.warn("{}stickyrack: " + line, driver.meter.logPrefix, spell.partition);
  }

  /** Takes the answer about what the group has committed, and asks about further partitions. */
  void open() {
    if (lookup != null && lookup.isDone()) {
      var answer = lookup;
      lookup = null;
      lookedUp.removeIf(spell -> spell.stage != Stage.OPENING);
      if (answer.succeeded()) {
        lookedUp.forEach(spell -> open(spell, answer.value().get(spell.partition)));
      } else {
        lookupAt = System.currentTimeMillis() + kafka.group.retryBackoffMs;
        if (!answer.isRetriable() && !lookedUp.isEmpty()) {
          dispatcher.fail(answer.exception());
        }
      }
    }
    if (lookup == null) {
      lookedUp = where(spell -> spell.stage == Stage.OPENING);
      // Behind a JoinGroup it would keep commits from taking the second connection.
      if (!lookedUp.isEmpty() && System.currentTimeMillis() >= lookupAt && !kafka.awaitsJoin()) {
        lookup = internals.fetchCommitted(partitions(lookedUp));
        dispatcher.tellPoller();
      }
    }
  }

  private void open(Spell spell, OffsetAndMetadata found) {
    dispatcher.hold(spell.partition, found);
    spell.finished = found == null ? null : new OffsetAndMetadata(found.offset(), found.metadata());
    spell.committed = spell.finished;
    spell.stage = Stage.WORKING;
  }
}
