package io.stickyrack.live;

import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/** 20 joins and leaves under 1,000 records a second. It counts what is read twice or never. */
public final class Churn {
  /** Starts one instance of the application, and returns what stops it. */
  public interface Application {
    Runnable start(int number) throws Exception;
  }

  private static final int CHANGES = 20;

  private final Stage stage;
  private final BitSet seen = new BitSet();
  private int repeated;

  public Churn(Stage stage) {
    this.stage = stage;
  }

  /** The application has processed the record with this value. */
  public synchronized void note(String value) {
    int number = Integer.parseInt(value);
    repeated += seen.get(number) ? 1 : 0;
    seen.set(number);
  }

  private synchronized int distinct() {
    return seen.cardinality();
  }

  /** Notes what transactions commit to a new topic, and returns that topic. */
  public String watchOutput() throws Exception {
    String output = stage.createTopic("-out");
    Consumer<String, String> reader =
        new KafkaConsumer<>(stage.config("group.id", output, "isolation.level", "read_committed"));
    reader.subscribe(List.of(output));
    new Thread(
            () -> {
              while (true) {
                reader.poll(Stage.POLL).forEach(record -> note(record.value()));
              }
            })
        .start();
    return output;
  }

  /** Each instance of the application has {@code consumers} members. */
  public void run(int consumers, Application application) throws Exception {
    Deque<Runnable> running = new ArrayDeque<>();
    running.add(application.start(0));
    running.add(application.start(1));
    ScheduledExecutorService producer = Executors.newSingleThreadScheduledExecutor();
    producer.scheduleAtFixedRate(() -> stage.send(10), 0, 10, TimeUnit.MILLISECONDS);
    Stage.await("the first record", () -> distinct() > 0);
    for (int change = 0; change < CHANGES; change++) {
      if (change % 2 == 0) {
        running.add(application.start(2 + change / 2));
      } else {
        running.remove().run();
      }
      // Some leaves come in the middle of the join before them.
      if (change % 6 != 4) {
        Stage.await("the group to settle", () -> stage.isSettled(running.size() * consumers));
        int before = distinct();
        Stage.await("records to flow", () -> distinct() >= before + 50);
      }
    }
    producer.shutdown();
    producer.awaitTermination(1, TimeUnit.MINUTES);
    try {
      Stage.await("the last record", () -> distinct() == stage.sent());
    } catch (AssertionError someAreMissed) {
      someAreMissed.printStackTrace();
    }
    running.forEach(Runnable::run);
    synchronized (this) {
      stage.report("repeated", repeated);
      stage.report("missed", stage.sent() - distinct());
    }
  }
}
