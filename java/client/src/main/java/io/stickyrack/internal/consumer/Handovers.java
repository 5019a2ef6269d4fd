package io.stickyrack.internal.consumer;

import io.stickyrack.internal.consumer.Causes.Cause;
import io.stickyrack.internal.consumer.Spell.Stage;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/**
 * Gives the workers' partitions up. Kafka takes a revoked partition away when the listener returns,
 * and a listener that waited for a slow handler would miss the next round and lose the member's
 * place. So the partition is put back, the member goes on claiming it in every join, and it is
 * given up once it is committed.
 */
final class Handovers {
  private static final long LOOK_MS = 2;

  private final ClassicDriver<?, ?> driver;
  private final Internals kafka;
  private final Spells spells;
  private final Runnable noteInterrupt;
  private Consumer<Collection<TopicPartition>> tellRevoked;

  Handovers(ClassicDriver<?, ?> driver, Spells spells, Runnable noteInterrupt) {
    this.driver = driver;
    kafka = driver.kafka;
    this.spells = spells;
    this.noteInterrupt = noteInterrupt;
  }

  /** Kafka has called the listener. {@code tell} calls the application's, now or later. */
  void revoke(Collection<TopicPartition> partitions, Consumer<Collection<TopicPartition>> tell) {
    tellRevoked = tell;
    List<Spell> revoked = spells.of(partitions);
    revoked.forEach(spell -> spell.isRevoked = true);
    if (kafka.isCooperative && driver.leaving == null) {
      spells.halt(revoked, spells.patienceMs);
      if (!kafka.isJoining()) {
        // These are of topics that it has unsubscribed from. Kafka drops what is left in this set.
        partitions.clear();
      }
      return;
    }
    // An eager member has nothing else to go on with, and the group waits for it only so long.
    long limitMs = kafka.group.rebalanceTimeoutMs;
    spells.halt(revoked, limitMs - limitMs / 10);
    try {
      await(
          () -> revoked.stream().allMatch(spell -> spell.stage == Stage.DONE),
          driver.timer(limitMs - limitMs / 20));
    } finally {
      giveUp(revoked, partitions);
    }
  }

  /** They may have another owner already, so nothing is waited for or committed. */
  void lose(Collection<TopicPartition> partitions) {
    List<Spell> lost = spells.of(partitions);
    rewind(lost);
    spells.end(lost);
  }

  /** Returns false if the time ran out, or the member lost its place, first. */
  boolean await(BooleanSupplier isOver, Timer timer) {
    spells.advance();
    while (!isOver.getAsBoolean()) {
      timer.update();
      if (timer.isExpired() || !kafka.isMember()) {
        return false;
      }
      try {
        kafka.findCoordinator(Time.SYSTEM.timer(LOOK_MS), false);
        kafka.network.poll(Time.SYSTEM.timer(LOOK_MS), null, true);
      } catch (InterruptException e) {
        noteInterrupt.run();
      }
      spells.advance();
    }
    return true;
  }

  /** Kafka has applied an assignment, and would rejoin at once if that revoked anything. */
  void keepClaims() {
    List<Spell> revoked = spells.where(spell -> spell.isRevoked);
    if (!revoked.isEmpty()) {
      Set<TopicPartition> held = kafka.subscriptions.assignedPartitions();
      held.addAll(Spells.partitions(revoked));
      kafka.subscriptions.assignFromSubscribed(held);
      rewind(revoked);
      // If another member has begun a round meanwhile, the next heartbeat says so again.
      kafka.withdrawRejoin();
    }
  }

  /** Gives up what is done, and rejoins so that the group can hand it out. */
  void advance() {
    List<Spell> done = spells.where(spell -> spell.isRevoked && spell.stage == Stage.DONE);
    // The end of a join that claimed them would cancel the wish to rejoin.
    if (done.isEmpty() || kafka.isJoining() || !kafka.isMember()) {
      return;
    }
    boolean isAll = done.size() == spells.where(spell -> spell.isRevoked).size();
    if (isAll || haveWaited(done)) {
      Set<TopicPartition> partitions = Spells.partitions(done);
      giveUp(done, partitions);
      // The listener may have unsubscribed.
      if (kafka.subscriptions.hasAutoAssignedPartitions()) {
        Set<TopicPartition> held = kafka.subscriptions.assignedPartitions();
        held.removeAll(partitions);
        kafka.subscriptions.assignFromSubscribed(held);
        Cause.ROUND_TWO.rejoin(driver.consumer);
      }
    }
  }

  /** Whether one of these, which are done, has waited long enough for the rest. */
  static boolean haveWaited(List<Spell> done) {
    long now = System.currentTimeMillis();
    return done.stream().anyMatch(spell -> now >= spell.until);
  }

  private void giveUp(List<Spell> revoked, Collection<TopicPartition> partitions) {
    rewind(revoked);
    spells.end(revoked);
    tellRevoked.accept(partitions);
  }

  /** A listener that stores positions must find the first unfinished record's. */
  private void rewind(List<Spell> leaving) {
    for (Spell spell : leaving) {
      if (spell.finished != null && kafka.subscriptions.isAssigned(spell.partition)) {
        kafka.subscriptions.seek(spell.partition, spell.finished.offset());
      }
    }
  }
}
