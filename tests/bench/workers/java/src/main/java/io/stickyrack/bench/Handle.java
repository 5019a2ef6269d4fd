package io.stickyrack.bench;

import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import io.stickyrack.kafka.StickyrackConsumer;
import io.stickyrack.kafka.Workers;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Ordered workers in Java, ours or parallel-consumer's. It reads on until it is killed. */
public final class Handle {
  private static final int SERIAL_CALLS = 25;
  private static final double WARM_SECONDS = 1;

  private final Map<String, Object> config = new HashMap<>();
  private final LongAdder count = new LongAdder();
  private final List<String> topics;
  private final int concurrency;
  private final int handlerMs;
  private final double seconds;
  private final long backlog;

  private Handle(String[] arguments) {
    config.put("bootstrap.servers", arguments[1]);
    config.put("group.id", arguments[3]);
    config.put("auto.offset.reset", "earliest");
    config.put("key.deserializer", StringDeserializer.class);
    config.put("value.deserializer", StringDeserializer.class);
    topics = List.of(arguments[2]);
    concurrency = Integer.parseInt(arguments[4]);
    handlerMs = Integer.parseInt(arguments[5]);
    seconds = Double.parseDouble(arguments[6]);
    backlog = Long.parseLong(arguments[7]);
  }

  /** Takes SIDE BOOTSTRAP TOPIC GROUP KEYS HANDLER_MS SECONDS BACKLOG. */
  public static void main(String[] arguments) throws Exception {
    Handle program = new Handle(arguments);
    double serial = program.timeSerial();
    Thread reporter = new Thread(() -> program.report(serial));
    reporter.setDaemon(true);
    reporter.start();
    if (arguments[0].equals("stickyrack")) {
      program.runOurs();
    } else {
      program.runTheirs();
    }
  }

  private void runOurs() throws Exception {
    try (var consumer = new StickyrackConsumer<String, String>(config)) {
      consumer.subscribe(topics);
      Workers.run(consumer, record -> handle(), new Workers.Options<>().concurrency(concurrency));
    }
  }

  private void runTheirs() {
    // It refuses to start otherwise.
    config.put("enable.auto.commit", false);
    var processor =
        ParallelStreamProcessor.createEosStreamProcessor(
            ParallelConsumerOptions.<String, String>builder()
                .consumer(new KafkaConsumer<>(config))
                .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
                .maxConcurrency(concurrency)
                // Its buffer would take minutes to grow to this, its default limit.
                .messageBufferSize(100 * concurrency)
                .build());
    processor.subscribe(topics);
    processor.poll(context -> handle());
  }

  private void handle() {
    if (handlerMs > 0) {
      sleep(handlerMs);
    }
    count.increment();
  }

  private double timeSerial() {
    double began = now();
    while (count.sum() < SERIAL_CALLS) {
      handle();
    }
    return count.sumThenReset() / (now() - began);
  }

  private void report(double serial) {
    await(Double.POSITIVE_INFINITY, 1);
    long first = await(WARM_SECONDS, backlog / 4);
    double began = now();
    double rate = (await(seconds, backlog) - first) / (now() - began);
    System.out.println("{\"records_a_second\": " + rate + ", \"serial_a_second\": " + serial + "}");
  }

  /** Returns the count, when the time is up or it has reached {@code most}. */
  private long await(double limitSeconds, long most) {
    double until = now() + limitSeconds;
    while (now() < until && count.sum() < most) {
      sleep(10);
    }
    return count.sum();
  }

  private static double now() {
    return System.nanoTime() / 1e9;
  }

  private static void sleep(long ms) {
    try {
      Thread.sleep(ms);
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
  }
}
