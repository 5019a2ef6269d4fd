package io.stickyrack.internal.consumer;

import static io.stickyrack.internal.consumer.Reflection.call;
import static io.stickyrack.internal.consumer.Reflection.field;
import static io.stickyrack.internal.consumer.Reflection.method;
import static io.stickyrack.internal.consumer.Reflection.read;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.kafka.clients.GroupRebalanceConfig;
import org.apache.kafka.clients.KafkaClient;
import org.apache.kafka.clients.Metadata;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor.RebalanceProtocol;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.internals.ConsumerInterceptors;
import org.apache.kafka.clients.consumer.internals.ConsumerNetworkClient;
import org.apache.kafka.clients.consumer.internals.RequestFuture;
import org.apache.kafka.clients.consumer.internals.SubscriptionState;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.utils.Timer;

/**
 * Everything private that we use of Kafka's classic consumer. It is all looked up at once, so a
 * version that has moved something fails the constructor and not a rebalance.
 *
 * <p>The coordinator's monitor guards its fields and the heartbeat's against the heartbeat thread.
 */
final class Internals {
  /** A member's place in one generation. */
  static final class Identity {
    final int generation;
    final String memberId;

    private Identity(int generation, String memberId) {
      this.generation = generation;
      this.memberId = memberId;
    }
  }

  final ConsumerNetworkClient network;
  final SubscriptionState subscriptions;
  final Metadata metadata;
  final ConsumerInterceptors<?, ?> interceptors;
  final GroupRebalanceConfig group;
  final List<?> assignors;
  final Metrics metrics;
  final String clientId;

  /** Null if the consumer has none. */
  final String rack;

  final boolean isCooperative;
  final int autoCommitMs;
  final int apiTimeoutMs;

  /** Workers switch it off while they run. */
  boolean autoCommits;

  /** Kafka's consumer of the classic protocol. */
  final Object consumer;

  private final RequestFuture<Void> excuse = RequestFuture.voidSuccess();
  private final KafkaClient connections;
  private final Method acquire;
  private final Method release;

  private final Object coordinator;
  private final Field joinFuture;
  private final Field joinCommit;
  private final Field coordinatorNode;
  private final Field rejoinNeeded;
  private final Field rejoinReason;
  private final Field isLeader;
  private final Timer autoCommitTimer;
  private final Field heartbeatThread;
  private final Field generation;
  private final Field generationId;
  private final Field memberId;
  private final Method rebalanceInProgress;
  private final Method checkAndGetCoordinator;
  private final Method ensureCoordinatorReady;
  private final Method markCoordinatorUnknown;

  private final Object heartbeat;
  private final Timer heartbeatTimer;
  private final Field lastHeartbeatSend;
  private final Field heartbeatInFlight;

  /** Returns null for a consumer with no group, or with {@code group.protocol=consumer}. */
  static Internals of(KafkaConsumer<?, ?> consumer) {
    Object classic = consumer;
    // From 3.7 on, KafkaConsumer only forwards to the class of its protocol.
    if (Arrays.stream(KafkaConsumer.class.getDeclaredFields())
        .anyMatch(field -> field.getName().equals("delegate"))) {
      classic = read(consumer, field(KafkaConsumer.class, "delegate"));
      if (classic.getClass().getSimpleName().equals("AsyncKafkaConsumer")) {
        return null;
      }
    }
    Class<?> type = classic == consumer ? KafkaConsumer.class : classic.getClass();
    return read(classic, field(type, "coordinator")) == null ? null : new Internals(classic, type);
  }

  private Internals(Object consumer, Class<?> type) {
    this.consumer = consumer;
    acquire = method(type, "acquireAndEnsureOpen");
    release = method(type, "release");
    network = (ConsumerNetworkClient) read(consumer, field(type, "client"));
    connections = (KafkaClient) read(network, "client");
    subscriptions = (SubscriptionState) read(consumer, field(type, "subscriptions"));
    metadata = (Metadata) read(consumer, field(type, "metadata"));
    interceptors = (ConsumerInterceptors<?, ?>) read(consumer, field(type, "interceptors"));
    metrics = (Metrics) read(consumer, field(type, "metrics"));
    clientId = (String) read(consumer, field(type, "clientId"));
    apiTimeoutMs = (Integer) read(consumer, field(type, "defaultApiTimeoutMs"));

    coordinator = read(consumer, field(type, "coordinator"));
    group = (GroupRebalanceConfig) read(coordinator, "rebalanceConfig");
    isCooperative = read(coordinator, "protocol") == RebalanceProtocol.COOPERATIVE;
    autoCommits = (Boolean) read(coordinator, "autoCommitEnabled");
    autoCommitMs = (Integer) read(coordinator, "autoCommitIntervalMs");
    autoCommitTimer = (Timer) read(coordinator, "nextAutoCommitTimer");
    assignors = (List<?>) read(coordinator, "assignors");
    rack = (String) ((Optional<?>) read(coordinator, "rackId")).orElse(null);
    Class<?> coordinators = coordinator.getClass();
    joinFuture = field(coordinators, "joinFuture");
    joinCommit = field(coordinators, "autoCommitOffsetRequestFuture");
    coordinatorNode = field(coordinators, "coordinator");
    rejoinNeeded = field(coordinators, "rejoinNeeded");
    rejoinReason = field(coordinators, "rejoinReason");
    isLeader = field(coordinators, "isLeader");
    heartbeatThread = field(coordinators, "heartbeatThread");
    generation = field(coordinators, "generation");
    generationId = field(generation.getType(), "generationId");
    memberId = field(generation.getType(), "memberId");
    rebalanceInProgress = method(coordinators, "rebalanceInProgress");
    checkAndGetCoordinator = method(coordinators, "checkAndGetCoordinator");
    ensureCoordinatorReady =
        method(coordinators, "ensureCoordinatorReady", Timer.class, boolean.class);
    markCoordinatorUnknown = method(coordinators, "markCoordinatorUnknown", String.class);

    heartbeat = read(coordinator, "heartbeat");
    heartbeatTimer = (Timer) read(heartbeat, "heartbeatTimer");
    lastHeartbeatSend = field(heartbeat.getClass(), "lastHeartbeatSend");
    heartbeatInFlight = field(heartbeat.getClass(), "heartbeatInFlight");
  }

  /** Takes Kafka's re-entrant guard, which refuses a second thread and a closed consumer. */
  void acquire() {
    call(consumer, acquire);
  }

  void release() {
    call(consumer, release);
  }

  Identity identity() {
    Object now = guarded(generation);
    return new Identity((Integer) read(now, generationId), (String) read(now, memberId));
  }

  boolean isMember() {
    return (Integer) read(guarded(generation), generationId) >= 0;
  }

  /** From the JoinGroup until a poll has applied its assignment. */
  boolean isJoining() {
    return guarded(joinFuture) != null;
  }

  boolean isJoiningOrAboutTo() {
    return isJoining() || (Boolean) guarded(rejoinNeeded);
  }

  boolean leadsSettledGroup() {
    return (Boolean) guarded(isLeader) && isMember() && !isJoiningOrAboutTo();
  }

  /** Only for a listener that a completed round calls. */
  void withdrawRejoin() {
    synchronized (coordinator) {
      // A member that has lost its generation since would never join again.
      if (isMember()) {
        Reflection.write(coordinator, rejoinNeeded, false);
      }
    }
  }

  /** Whether a JoinGroup or SyncGroup is unanswered, and holds up the coordinator's connection. */
  boolean awaitsJoin() {
    RequestFuture<?> join = (RequestFuture<?>) guarded(joinFuture);
    return join != null && !join.isDone();
  }

  /** From the JoinGroup until a SyncGroup succeeds. */
  boolean refusesCommits() {
    return (Boolean) call(coordinator, rebalanceInProgress);
  }

  /** For a listener: Kafka ends the heartbeat thread before it calls one from {@code close}. */
  boolean isClosing() {
    return guarded(heartbeatThread) == null;
  }

  /** Returns null while the coordinator is unknown. */
  Node coordinator() {
    return (Node) call(coordinator, checkAndGetCoordinator);
  }

  /** Returns null if the time runs out. */
  Node findCoordinator(Timer timer, boolean isWakeable) {
    call(coordinator, ensureCoordinatorReady, timer, !isWakeable);
    return coordinator();
  }

  /** Drops the coordinator's connection, and fails what waits on it. */
  void forgetCoordinator(String reason) {
    call(coordinator, markCoordinatorUnknown, reason);
  }

  /** Kafka makes a new one each time that it finds the coordinator. Null while it has none. */
  Object coordinatorToken() {
    return guarded(coordinatorNode);
  }

  /** What must not be interleaved with the heartbeat thread's work synchronizes on this. */
  Object monitor() {
    return coordinator;
  }

  /** Fails a broker's unanswered requests, if it has any, and reconnects with no back-off. */
  boolean abortRequests(Node node) {
    synchronized (coordinator) {
      long now = System.currentTimeMillis();
      if (!connections.isReady(node, now) || !connections.hasInFlightRequests(node.idString())) {
        return false;
      }
      connections.disconnect(node.idString());
      connections.close(node.idString());
    }
    network.pollNoWakeup();
    network.tryConnect(node);
    return true;
  }

  /** Why Kafka last wanted to join, which it puts in the JoinGroup. */
  String joinReason() {
    return (String) guarded(rejoinReason);
  }

  void setJoinReason(String reason) {
    synchronized (coordinator) {
      Reflection.write(coordinator, rejoinReason, reason);
    }
  }

  /** Only under auto-commit. */
  void postponeAutoCommit(long delayMs) {
    autoCommitTimer.updateAndReset(delayMs);
  }

  /** Makes the next join believe that its auto-commit is done. Not to be called during a join. */
  void excuseJoinCommit() {
    Reflection.write(coordinator, joinCommit, excuse);
  }

  /** Returns false if a join has used the excuse. */
  boolean withdrawExcuse() {
    if (read(coordinator, joinCommit) != excuse) {
      return false;
    }
    Reflection.write(coordinator, joinCommit, null);
    return true;
  }

  long lastHeartbeatAt() {
    return (Long) read(heartbeat, lastHeartbeatSend);
  }

  boolean awaitsHeartbeat() {
    return (Boolean) read(heartbeat, heartbeatInFlight);
  }

  /** Brings the next heartbeat forward to this time, if it is later. Returns the time until it. */
  long beatBy(long time, long now) {
    synchronized (coordinator) {
      heartbeatTimer.update(now);
      if (time - now < heartbeatTimer.remainingMs()) {
        heartbeatTimer.reset(Math.max(time - now, 0));
      }
      return heartbeatTimer.remainingMs();
    }
  }

  private Object guarded(Field field) {
    synchronized (coordinator) {
      return read(coordinator, field);
    }
  }
}
