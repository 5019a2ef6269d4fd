package io.stickyrack.live;

import com.google.gson.Gson;
import io.stickyrack.internal.consumer.Roster;
import java.io.PrintStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * A group and its topic, for a test that runs several consumers in one JVM. Such a program takes
 * BOOTSTRAP GROUP TOPIC PARTITIONS and its own arguments, and prints what it saw as one JSON
 * object.
 */
public final class Stage {
  /** What a test program does. It notes what it sees with {@link #report}. */
  public interface Play {
    void run(Stage stage, List<String> arguments) throws Exception;
  }

  public static final Duration POLL = Duration.ofMillis(100);
  private static final long DEADLINE_MS = 120_000;
  private static final Logger KAFKA_LOG = Logger.getLogger("org.apache.kafka");

  public final String bootstrap;
  public final String group;
  public final String topic;
  public final int partitions;
  public final Admin admin;
  private final Producer<String, String> producer;
  private final Map<String, Object> facts = new TreeMap<>();
  private int sent;

  private Stage(String[] arguments) {
    bootstrap = arguments[0];
    group = arguments[1];
    topic = arguments[2];
    partitions = Integer.parseInt(arguments[3]);
    admin = Admin.create(Map.of("bootstrap.servers", bootstrap));
    producer = producer(Map.of());
  }

  private Stage(Stage first, String suffix) throws Exception {
    bootstrap = first.bootstrap;
    group = first.group + suffix;
    topic = first.createTopic(suffix);
    partitions = first.partitions;
    admin = first.admin;
    producer = first.producer;
  }

  /** Returns a stage with a new group and topic, for a further scene in this JVM. */
  public Stage another(String suffix) throws Exception {
    return new Stage(this, suffix);
  }

  /** Ends the JVM, and with it the consumers that the play has left open. */
  public static void perform(String[] arguments, Play play) {
    KAFKA_LOG.setLevel(Level.WARNING);
    // Spring logs to standard output.
    PrintStream out = System.out;
    System.setOut(System.err);
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
    try {
      Stage stage = new Stage(arguments);
      play.run(stage, List.of(arguments).subList(4, arguments.length));
      out.println(new Gson().toJson(stage.facts));
      Runtime.getRuntime().halt(0);
    } catch (Exception e) {
      fail(e);
    }
  }

  private static void fail(Throwable error) {
    error.printStackTrace();
    Runtime.getRuntime().halt(1);
  }

  public void report(String name, Object value) {
    facts.put(name, value);
  }

  /** The least that a consumer of this group needs, and then names and values in turn. */
  public Map<String, Object> config(Object... more) {
    Map<String, Object> config = new HashMap<>();
    config.put("bootstrap.servers", bootstrap);
    config.put("group.id", group);
    config.put("auto.offset.reset", "earliest");
    config.put("key.deserializer", StringDeserializer.class);
    config.put("value.deserializer", StringDeserializer.class);
    for (int i = 0; i < more.length; i += 2) {
      config.put((String) more[i], more[i + 1]);
    }
    return config;
  }

  public Producer<String, String> producer(Map<String, Object> more) {
    Map<String, Object> config = new HashMap<>(more);
    config.put("bootstrap.servers", bootstrap);
    return new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
  }

  /** Sends records to the partitions in turn. Their values count up from 0. */
  public synchronized void send(int records) {
    for (int end = sent + records; sent < end; sent++) {
      producer.send(new ProducerRecord<>(topic, sent % partitions, null, String.valueOf(sent)));
    }
  }

  /** Sends one record for each key, and waits until they are stored. */
  public void sendKeys(int partition, String... keys) {
    for (String key : keys) {
      producer.send(new ProducerRecord<>(topic, partition, key, ""));
    }
    producer.flush();
  }

  public synchronized int sent() {
    return sent;
  }

  public String createTopic(String suffix) throws Exception {
    String name = topic + suffix;
    admin.createTopics(List.of(new NewTopic(name, partitions, (short) 1))).all().get();
    Map<TopicPartition, OffsetSpec> ends = new HashMap<>();
    for (int partition = 0; partition < partitions; partition++) {
      ends.put(new TopicPartition(name, partition), OffsetSpec.latest());
    }
    // A producer whose first batch reaches a leader too early has its second one stored first.
    await(
        "the leaders of " + name,
        () ->
            admin
                .listOffsets(ends)
                .all()
                .toCompletionStage()
                .handle((it, e) -> e == null)
                .toCompletableFuture()
                .get());
    return name;
  }

  /** The sum, over this JVM's open consumers of the group, of a metric or a cause's rebalances. */
  public double metric(String nameOrCause) {
    return Roster.open().entrySet().stream()
        .filter(consumer -> consumer.getValue().get("group").equals(group))
        .flatMap(consumer -> consumer.getKey().samples().stream())
        .filter(sample -> sample.name.equals(nameOrCause) || sample.cause.equals(nameOrCause))
        .mapToDouble(sample -> sample.value)
        .sum();
  }

  public boolean hasCommits() throws Exception {
    return !admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().isEmpty();
  }

  /** How many partitions each member is assigned, in rising order. */
  public List<Integer> shares() throws Exception {
    return describe().members().stream()
        .map(member -> member.assignment().topicPartitions().size())
        .sorted()
        .collect(Collectors.toList());
  }

  /** The sum of the group's committed offsets. */
  public long committed() throws Exception {
    var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    return offsets.values().stream().mapToLong(offset -> offset.offset()).sum();
  }

  public ConsumerGroupDescription describe() throws Exception {
    return admin.describeConsumerGroups(List.of(group)).all().get().get(group);
  }

  @SuppressWarnings("removal")
  public boolean isStable() throws Exception {
    return describe().state().toString().equals("Stable");
  }

  /** Whether the group is stable with so many members, and they share out every partition. */
  public boolean isSettled(int members) throws Exception {
    var shares = shares().stream().mapToInt(share -> share).summaryStatistics();
    return shares.getCount() == members
        && shares.getSum() == partitions
        && shares.getMax() - shares.getMin() <= 1;
  }

  public static void await(String what, Callable<Boolean> condition) throws Exception {
    long deadline = System.currentTimeMillis() + DEADLINE_MS;
    while (!condition.call()) {
      if (System.currentTimeMillis() > deadline) {
        throw new AssertionError("waited in vain for " + what);
      }
      Thread.sleep(20);
    }
  }

  /** Reads until so many records have come. */
  public static void read(Consumer<String, String> consumer, int records) throws Exception {
    int[] left = {records};
    await(
        records + " records",
        () -> {
          consumer.poll(POLL).forEach(record -> left[0]--);
          return left[0] <= 0;
        });
  }
}
