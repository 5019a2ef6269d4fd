package io.stickyrack.live;

import static io.stickyrack.live.Stage.POLL;
import static io.stickyrack.live.Stage.await;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.stickyrack.StickyrackException;
import io.stickyrack.kafka.StickyAssignor;
import io.stickyrack.kafka.StickyrackConsumer;
import io.stickyrack.kafka.Workers;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.admin.RemoveMembersFromConsumerGroupOptions;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Deserializer;

/** The scenes of test_java_workers.py. Each argument names a method, which gets its own group. */
public final class WorkerScenes {
  private static final int POLL_INTERVAL_MS = 15_000;
  private static final String COMMIT_INTERVAL = "auto.commit.interval.ms";
  private static final int HOUR_MS = 3_600_000;

  private final Map<String, Object> seen = new TreeMap<>();
  private final List<String> handled = new CopyOnWriteArrayList<>();
  private final AtomicInteger blocked = new AtomicInteger();
  private final CountDownLatch release = new CountDownLatch(1);
  private final Stage stage;

  private WorkerScenes(Stage stage) {
    this.stage = stage;
  }

  public static void main(String[] arguments) {
    Stage.perform(
        arguments,
        (stage, names) -> {
          for (String name : names) {
            String[] words = name.split(":");
            WorkerScenes scenes = new WorkerScenes(stage.another("-" + name.replace(':', '-')));
            if (words.length == 1) {
              WorkerScenes.class.getDeclaredMethod(name).invoke(scenes);
            } else {
              WorkerScenes.class.getDeclaredMethod(words[0], String.class).invoke(scenes, words[1]);
            }
            stage.report(name, scenes.seen);
            stage.admin.deleteTopics(List.of(scenes.stage.topic)).all().get();
          }
        });
  }

  /** A record with the key slow waits for {@link #release}. */
  private void handle(ConsumerRecord<String, String> record) throws InterruptedException {
    if (record.key().equals("slow")) {
      blocked.incrementAndGet();
      release.await();
    }
    handled.add(record.partition() + "@" + record.offset());
  }

  private Shift<String> start(Object... settings) {
    return new Shift<String>(stage, settings).start(this::handle);
  }

  private void awaitHandled(int records) throws Exception {
    await(records + " handled records", () -> handled.size() >= records);
  }

  private void noteRepeats() {
    seen.put("repeated", handled.size() - Set.copyOf(handled).size());
  }

  void retries() throws Exception {
    stage.sendKeys(0, "flaky", "bad", "flaky", "good");
    List<String> flaky = new CopyOnWriteArrayList<>();
    List<String> dead = new CopyOnWriteArrayList<>();
    Workers.Options<Object, Object> options =
        new Workers.Options<>()
            .retries(2)
            .onFailure((record, error) -> dead.add(record.key() + " " + error));
    Shift<String> shift =
        new Shift<String>(stage, "enable.auto.commit", false)
            .start(
                record -> {
                  boolean isFlaky = record.key().equals("flaky") && flaky.add("" + record.offset());
                  if (record.key().equals("bad") || (isFlaky && flaky.size() < 3)) {
                    throw new IOException("no");
                  }
                },
                options);
    await("the commit", () -> stage.committed() == 4);
    await("the failures' metric", () -> stage.metric("stickyrack_workers_failures_total") == 5);
    seen.putAll(Map.of("flaky", flaky, "dead", dead, "end", shift.stop()));
  }

  /** Its successor holds the partitions before its workers start. */
  void finalError() throws Exception {
    stage.sendKeys(0, "a", "bad", "b", "bad", "c");
    Shift<String> first =
        new Shift<String>(stage)
            .start(
                record -> {
                  if (record.key().equals("bad")) {
                    awaitHandled(3);
                    throw new IOException("no");
                  }
                  handle(record);
                },
                new Workers.Options<>().retries(0));
    seen.put("end", first.end());
    seen.put("committed", stage.committed());
    seen.put("position", first.positions.get(0));

    handled.clear();
    Shift<String> second = new Shift<>(stage);
    await("a batch that goes unread", () -> !second.consumer.poll(POLL).isEmpty());
    second.start(this::handle);
    await("the rest", () -> stage.committed() == 5);
    second.stop();
    seen.put("successor", handled);
  }

  /** The partition is paused, so no record tells the workers of the seek. */
  void seekBack() throws Exception {
    stage.sendKeys(0, "a", "b", "c");
    Shift<String> first = start();
    awaitHandled(3);
    first.stop();
    seen.put("before", stage.committed());
    TopicPartition partition = new TopicPartition(stage.topic, 0);
    Shift<String> second =
        new Shift<String>(stage, "enable.auto.commit", false) {
          @Override
          public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            consumer.pause(partitions);
            consumer.seek(partition, 1);
          }
        }.start(this::handle);
    await("the commit to go back", () -> stage.committed() == 1);
    second.stop();
    seen.put("after", stage.committed());
  }

  /** The stop comes while a handler runs, and a record of its key waits. */
  void stop(String how) throws Exception {
    stage.sendKeys(0, "slow", "slow", "a");
    Workers.Options<Object, Object> options = new Workers.Options<>();
    Shift<String> shift =
        how.equals("eager")
            ? new Shift<>(
                stage,
                "partition.assignment.strategy",
                StickyAssignor.class.getName(),
                COMMIT_INTERVAL,
                HOUR_MS)
            : new Shift<>(stage, "group.instance.id", "pod", "session.timeout.ms", 300_000);
    if (how.equals("wakeup")) {
      options.executor(task -> new Thread(task).start());
    }
    shift.start(this::handle, options);
    await(
        "the metrics of one running and one queued record",
        () ->
            handled.size() == 1
                && stage.metric("stickyrack_workers_running") == 1
                && stage.metric("stickyrack_workers_queued") == 1
                && stage.metric("stickyrack_workers_oldest_seconds") > 0);
    if (how.equals("interrupt")) {
      shift.thread.interrupt();
    } else if (how.equals("wakeup")) {
      shift.consumer.wakeup();
    } else {
      shift.consumer.retire();
    }
    // Idle partitions are given up or, by an eager member, committed, once nothing more starts.
    await("the halt", () -> how.equals("eager") ? stage.hasCommits() : shift.held.size() == 1);
    release.countDown();
    seen.put("end", shift.end());
    seen.put("handled", handled);
    seen.put("committed", stage.committed());
    seen.put("members", stage.describe().members().size());
  }

  void slowHandover() throws Exception {
    for (int partition = 0; partition < stage.partitions; partition++) {
      stage.sendKeys(partition, "slow", "a");
    }
    Shift<String> holder = start("max.poll.interval.ms", POLL_INTERVAL_MS);
    await("every slow handler", () -> blocked.get() == stage.partitions);
    awaitHandled(stage.partitions);
    Shift<String> second = start();
    await("a revocation", () -> stage.shares().equals(List.of(0, 3)));
    long revokedAt = System.currentTimeMillis();
    Shift<String> third = start();
    await("another round", () -> stage.shares().equals(List.of(0, 0, 2)));
    Thread.sleep(Math.max(revokedAt + POLL_INTERVAL_MS + 1000 - System.currentTimeMillis(), 0));
    for (int partition = 0; partition < stage.partitions; partition++) {
      stage.sendKeys(partition, "b");
    }
    awaitHandled(stage.partitions + 2);
    seen.put("meanwhile", List.of(holder.held.size(), handled.size()));
    release.countDown();
    awaitHandled(3 * stage.partitions);
    await("even shares", () -> stage.isSettled(3));
    for (Shift<String> shift : List.of(holder, second, third)) {
      shift.stop();
    }
    seen.put("lost", holder.lost);
    noteRepeats();
  }

  void slowEagerHandover() throws Exception {
    Object[] eager = {"partition.assignment.strategy", StickyAssignor.class.getName()};
    stage.sendKeys(0, "slow", "a", "slow");
    Shift<String> holder = start(eager);
    await("the slow handler", () -> blocked.get() == 1 && handled.size() == 1);
    Shift<String> other = start(eager);
    await("the round", () -> !stage.isStable());
    release.countDown();
    await("even shares", () -> stage.isSettled(2) && stage.committed() == 3);
    holder.stop();
    other.stop();
    noteRepeats();
  }

  void evicted() throws Exception {
    Shift<String> shift = start(COMMIT_INTERVAL, HOUR_MS);
    stage.sendKeys(0, "a", "slow");
    await("the slow handler", () -> blocked.get() == 1 && handled.size() == 1);
    var everyone = new RemoveMembersFromConsumerGroupOptions();
    stage.admin.removeMembersFromConsumerGroup(stage.group, everyone).all().get();
    awaitHandled(2);
    seen.put("lost", shift.lost.size());
    seen.put("committed", stage.committed());
    seen.put("runs of the slow key", blocked.get());
    release.countDown();
    awaitHandled(4);
    shift.stop();
    seen.put("at last", stage.committed());
  }

  /** Its keys are equal to nothing else. */
  public static final class Opaque implements Deserializer<StringBuilder> {
    @Override
    public StringBuilder deserialize(String topic, byte[] data) {
      return new StringBuilder(new String(data, UTF_8));
    }
  }

  /** Each key's first record waits, so whatever else starts has been taken for another key. */
  void keys(String kind) throws Exception {
    stage.sendKeys(0, "a", "a", "b", "a", "b", "c");
    Set<Long> started = ConcurrentHashMap.newKeySet();
    Class<?> deserializer = kind.equals("bytes") ? ByteArrayDeserializer.class : Opaque.class;
    Shift<Object> shift =
        new Shift<>(stage, "key.deserializer", deserializer)
            .start(
                record -> {
                  started.add(record.offset());
                  release.await();
                });
    await(
        "the last record",
        () ->
            started.contains(5L)
                && stage.metric("stickyrack_workers_running") == started.size()
                && stage.metric("stickyrack_workers_queued") == 6 - started.size());
    seen.put("started", started.stream().sorted().toArray());
    release.countDown();
    shift.stop();
  }

  void refusals() throws Exception {
    Consumer<String, String> assigned = new StickyrackConsumer<>(stage.config());
    assigned.assign(List.of(new TopicPartition(stage.topic, 0)));
    seen.put("assigned", refusal(assigned, () -> run(assigned)));
    Consumer<String, String> transactional = new Shift<String>(stage).consumer;
    transactional.groupMetadata();
    seen.put("transactional", refusal(transactional, () -> run(transactional)));

    stage.sendKeys(0, "a");
    Shift<String> shift = new Shift<>(stage);
    List<String> inHandler = new CopyOnWriteArrayList<>();
    shift.start(
        record -> {
          inHandler.add(refusal(() -> {}, () -> run(shift.consumer)));
          inHandler.add(refusal(() -> {}, shift.consumer::groupMetadata));
          shift.consumer.retire();
        });
    shift.end();
    seen.put("in a handler", inHandler);
  }

  private Object run(Consumer<String, String> consumer) throws Exception {
    Workers.run(consumer, this::handle);
    return null;
  }

  /** Returns the message's first clause. */
  private static String refusal(AutoCloseable resource, Callable<?> attempt) throws Exception {
    try (resource) {
      return "allowed: " + attempt.call();
    } catch (StickyrackException e) {
      return e.getMessage().split(",")[0];
    }
  }

  /** Neither member polls until the loads are known. All the traffic is the second one's. */
  void load() throws Exception {
    Object[] settings = {"stickyrack.balance", "load", "stickyrack.load.window.ms", 300};
    List<Shift<String>> shifts = new ArrayList<>();
    for (int members = 1; members <= 2; members++) {
      shifts.add(new Shift<>(stage, settings));
      int share = stage.partitions / members;
      await(
          "even shares",
          () -> {
            shifts.forEach(shift -> shift.consumer.poll(POLL));
            return shifts.stream().allMatch(shift -> shift.held.size() == share);
          });
    }
    Set<Integer> hot = Set.copyOf(shifts.get(1).held);
    CompletableFuture<Void> end = new CompletableFuture<>();
    Callable<?> feed =
        () -> {
          while (!end.isDone()) {
            for (int partition : hot) {
              stage.sendKeys(partition, "a", "b");
            }
            Thread.sleep(20);
          }
          return null;
        };
    new Thread(new FutureTask<>(feed)).start();
    await("a load that was measured with no poll", () -> stage.metric("stickyrack_load") > 10);
    shifts.forEach(shift -> shift.start(this::handle));
    await("a hot partition to move", () -> shifts.get(0).held.stream().anyMatch(hot::contains));
    await("the cause's metric", () -> stage.metric("load") > 0);
    end.complete(null);
    for (Shift<String> shift : shifts) {
      shift.stop();
    }
    await(
        "the measuring to end",
        () ->
            Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().endsWith("-loads")));
    noteRepeats();
  }
}
