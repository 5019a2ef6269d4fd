package io.stickyrack.internal.consumer;

import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.InvalidOffsetException;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Timer;

/**
 * Drives one member of a classic group. Kafka's consumer runs the protocol; each poll of the
 * application is cut into short ones of Kafka's, and between them we see to what Kafka does not.
 */
final class ClassicDriver<K, V> extends Driver<K, V> {
  /** While gained partitions are about to become fetchable. */
  private static final long ARRIVAL_SLICE_MS = 2;

  private static final String NO_TRANSACTIONS =
      "workers cannot be used with transactions, since they commit the offsets themselves, and"
          + " groupMetadata() was called outside the rebalance listener";

  final Meter meter;
  final Causes causes;
  final Consumer<K, V> consumer;
  final Internals kafka;
  final Session session;
  final Commits commits;
  final Batch<K, V> batch;
  final TopicWatch topics;
  final Audit audit;
  private final Rehearsal rehearsal;
  final Arrivals arrivals;
  final Holds holds;
  final Loads loads;
  volatile Retirement retirement;

  /** Null unless workers are running. */
  volatile Crew<K, V> crew;

  /** Those that no {@code onPartitionsAssigned} has returned for. */
  final Set<TopicPartition> unannounced = new LinkedHashSet<>();

  /** Null unless we know the member to be on its way out. */
  Leaving leaving;

  private boolean isInOurClose;
  boolean isInListener;
  private boolean hasCommitted;
  private boolean usesTransactions;

  ClassicDriver(
      Consumer<K, V> consumer,
      Internals kafka,
      Map<String, ?> configs,
      Function<Duration, ConsumerRecords<K, V>> poll,
      Runnable unsubscribe) {
    super(poll, unsubscribe);
    this.consumer = consumer;
    this.kafka = kafka;
    session = new Session(kafka, consumer);
    batch = new Batch<>(consumer, kafka.subscriptions);
    topics = new TopicWatch(consumer, kafka);
    meter = new Meter(kafka);
    if (Defaults.balancesByLoad(configs) && !meter.hasOurAssignor) {
      throw Defaults.loadNeeds("one of stickyrack's assignors in partition.assignment.strategy");
    }
    loads = new Loads(kafka, meter, configs);
    causes = new Causes(kafka, session);
    commits = new Commits(consumer, kafka, session, topics, meter);
    audit = new Audit(consumer, kafka);
    rehearsal = new Rehearsal(consumer, kafka, configs);
    arrivals = new Arrivals(consumer, kafka, configs);
    holds = new Holds(consumer);
    retirement = new Retirement(consumer, kafka);
    Roster.add(meter);
    kafka.metrics.addReporter(new CloseHook(this::noteClose));
  }

  void explainJoin() {
    causes.explainJoin(meter);
  }

  private void noteClose() {
    Roster.remove(meter);
    loads.close();
    if (!isInOurClose) {
      // The application's callbacks must not run inside Kafka's close.
      CompletableFuture.runAsync(retirement::announce);
    }
  }

  @Override
  public ConsumerRebalanceListener listener(ConsumerRebalanceListener application) {
    if (retirement.hasLeft()) {
      retirement = new Retirement(consumer, kafka);
    }
    // Kafka refuses a null.
    return application == null ? null : new Listener(this, application);
  }

  @Override
  public ConsumerRecords<K, V> poll(Duration timeout) {
    Timer timer = Time.SYSTEM.timer(timeout);
    Retirement ending = retirement;
    ConsumerRecords<K, V> records = ConsumerRecords.empty();
    boolean mayStop;
    kafka.acquire();
    if (crew != null && isInListener) {
      kafka.release();
      throw refusal("the workers poll this consumer");
    }
    try {
      POLLING.set(this);
      batch.finish();
      if (kafka.subscriptions.hasAutoAssignedPartitions()) {
        records = pollAsMember(timer);
        mayStop = ending.hasLeft();
      } else {
        mayStop = ending.isWanted();
        records = pollAsOutsider(timer, timeout);
      }
    } finally {
      POLLING.set(null);
      kafka.release();
    }
    if (mayStop) {
      ending.announce();
    }
    return records.isEmpty() ? records : batch.watch(records);
  }

  private ConsumerRecords<K, V> pollAsOutsider(Timer timer, Duration timeout) {
    if (!retirement.hasLeft() || !kafka.subscriptions.hasNoSubscriptionOrUserAssignment()) {
      return kafkasPoll.apply(timeout);
    }
    do {
      kafka.network.poll(timer);
    } while (timer.notExpired());
    return ConsumerRecords.empty();
  }

  private ConsumerRecords<K, V> pollAsMember(Timer timer) {
    do {
      if (retirement.advance() && (crew == null || crew.windDown(true))) {
        leaveForGood();
        break;
      }
      ConsumerRecords<K, V> records = pollSlice(timer);
      // Kafka returns other empty records when only the position has moved.
      if (records != ConsumerRecords.<K, V>empty()) {
        return records;
      }
      timer.update();
    } while (timer.notExpired() && kafka.subscriptions.hasAutoAssignedPartitions());
    return ConsumerRecords.empty();
  }

  private ConsumerRecords<K, V> pollSlice(Timer timer) {
    if (!rehearsal.allowsJoin(timer) || !audit.allowsJoin(timer)) {
      return ConsumerRecords.empty();
    }
    audit.advance();
    topics.look();
    topics.place();
    commits.tick();
    arrivals.advance();
    loads.rejoinIfUneven(consumer);
    Set<TopicPartition> withheld = crew == null ? Set.of() : crew.advance();
    if (!kafka.subscriptions.hasAutoAssignedPartitions()) {
      return ConsumerRecords.empty();
    }
    timer.update();
    long sliceMs = Math.min(session.plan(), timer.remainingMs());
    sliceMs = arrivals.arePending() ? Math.min(sliceMs, ARRIVAL_SLICE_MS) : sliceMs;
    Duration slice = Duration.ofMillis(crew == null ? sliceMs : crew.plan(sliceMs, withheld));
    ConsumerRecords<K, V> records;
    try {
      holds.hold(mustWithhold() ? consumer.assignment() : arrivals.inTheWay());
      holds.hold(withheld);
      records = kafkasPoll.apply(slice);
    } catch (InvalidOffsetException e) {
      if (!topics.hasNews()) {
        throw e;
      }
      return ConsumerRecords.empty();
    } finally {
      holds.release();
    }
    if (!records.isEmpty() && (mustWithhold() || topics.hasNews())) {
      batch.putBack(records);
      return ConsumerRecords.empty();
    }
    arrivals.delivered(records);
    return records;
  }

  /**
   * A transaction names its generation, and is fenced if a join ends before it does. So a program
   * that may use them reads nothing during a join, as under an eager assignor.
   */
  private boolean mustWithhold() {
    boolean mayUseTransactions =
        crew == null && !kafka.autoCommits && (usesTransactions || !hasCommitted);
    return !session.isSure()
        || retirement.isDue()
        || (mayUseTransactions && kafka.isJoiningOrAboutTo());
  }

  @Override
  public void commitSync(
      Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout, Runnable kafkasCommit) {
    kafka.acquire();
    try {
      Timer timer = timer(timeout == null ? kafka.apiTimeoutMs : timeout.toMillis());
      if (crew != null) {
        crew.commit(timer);
        return;
      }
      noteCommit(offsets);
      commits.sync(offsets, timer, kafkasCommit);
    } finally {
      kafka.release();
    }
  }

  @Override
  public void commitAsync(
      Map<TopicPartition, OffsetAndMetadata> offsets,
      OffsetCommitCallback callback,
      java.util.function.Consumer<OffsetCommitCallback> kafkasCommit) {
    kafka.acquire();
    try {
      if (crew != null) {
        crew.commit(timer(Commits.PROMPT_MS), callback);
        return;
      }
      noteCommit(offsets);
      if (!commits.asyncDuringJoin(offsets, callback)) {
        kafkasCommit.accept(commits.observed(callback));
      }
    } finally {
      kafka.release();
    }
  }

  private void noteCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
    hasCommitted |= !isInListener;
    if (offsets == null) {
      batch.finish();
    } else {
      batch.finishBefore(offsets);
    }
  }

  Timer timer(long limitMs) {
    return leaving == null ? Time.SYSTEM.timer(limitMs) : leaving.timer(limitMs);
  }

  @Override
  public void noteGroupMetadata() {
    if (crew != null && !crew.isOnItsThread()) {
      throw refusal(NO_TRANSACTIONS);
    }
    usesTransactions |= !isInListener;
  }

  @Override
  public void wakeup(Runnable kafkasWakeup) {
    if (crew == null) {
      kafkasWakeup.run();
    } else {
      retire();
    }
  }

  @Override
  public void runWorkers(Dispatcher<K, V> dispatcher) throws Exception {
    if (crew != null) {
      throw refusal("this consumer has workers already");
    }
    // The guard is held throughout, so that no other thread can commit or close.
    kafka.acquire();
    try {
      if (!kafka.subscriptions.hasAutoAssignedPartitions()) {
        throw refusal("workers need a consumer that has subscribed, and not assigned partitions");
      } else if (usesTransactions) {
        throw refusal(NO_TRANSACTIONS);
      } else if (isInListener) {
        throw refusal("workers cannot be started in a rebalance listener");
      }
      crew = new Crew<>(this, dispatcher);
      crew.run();
    } finally {
      crew = null;
      kafka.release();
    }
  }

  @Override
  public void unsubscribe() {
    kafka.acquire();
    try {
      Leaving how = new Leaving(kafka, Leaving.DEFAULT_TIMEOUT_MS);
      leave(how, kafkasUnsubscribe);
      audit.restart();
      causes.restart();
      how.finishUnsubscribe();
    } finally {
      kafka.release();
    }
  }

  @Override
  public void close(Duration timeout, Runnable kafkasClose) {
    long timeoutMs = timeout == null ? Leaving.DEFAULT_TIMEOUT_MS : timeout.toMillis();
    Leaving how = new Leaving(kafka, timeoutMs);
    try {
      kafka.acquire();
    } catch (IllegalStateException closedAlready) {
      kafkasClose.run();
      return;
    }
    try {
      isInOurClose = true;
      leave(how, kafkasClose);
    } finally {
      kafka.release();
      retirement.announce();
    }
  }

  private void leave(Leaving how, Runnable kafkasWay) {
    Leaving outer = leaving;
    leaving = how;
    try {
      batch.putBackUnfinished();
      // Otherwise Kafka calls the listener, which commits first.
      if (consumer.assignment().isEmpty()) {
        how.abandonJoin();
      }
    } finally {
      try {
        kafkasWay.run();
      } finally {
        leaving = outer;
      }
    }
  }

  private void leaveForGood() {
    String memberId = kafka.identity().memberId;
    Leaving how = new Leaving(kafka, Leaving.DEFAULT_TIMEOUT_MS);
    leave(how, kafkasUnsubscribe);
    audit.restart();
    causes.restart();
    retirement.left();
    how.leaveForGood(memberId);
  }

  @Override
  public boolean isStatic() {
    return kafka.group.groupInstanceId.isPresent();
  }

  @Override
  public CompletableFuture<Void> retire() {
    return retirement.ask();
  }
}
