package io.stickyrack.kafka;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import io.stickyrack.internal.consumer.Dispatcher;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Executor;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Handles many of a consumer's records at once, in order, and commits only what is finished. */
public final class Workers {
  /** Which records of a partition are handled one after another. */
  public enum Order {
    /** Those with the same key. Records with no key count as one key. */
    KEY,
    /** All of them. */
    PARTITION,
    /** None. */
    NONE
  }

  /** The work on one record. Several threads call it at once, and it must not use the consumer. */
  @FunctionalInterface
  public interface Handler<K, V> {
    /** The record is finished when this returns. If it throws, the record is tried again. */
    void handle(ConsumerRecord<K, V> record) throws Exception;
  }

  /** Takes a record whose retries are spent, for example to a dead-letter topic. */
  @FunctionalInterface
  public interface FailureHandler<K, V> {
    /** The record is finished when this returns. If it throws, the workers stop. */
    void handle(ConsumerRecord<K, V> record, Exception error) throws Exception;
  }

  /** How the workers run. Each method changes this object and returns it. */
  public static final class Options<K, V> {
    private final Map<String, String> settings = new HashMap<>();
    private FailureHandler<K, V> onFailure;
    private Executor executor;

    /** Creates the defaults. */
    public Options() {}

    /** Sets how many records are handled at once. The default is 16. */
    public Options<K, V> concurrency(int concurrency) {
      return set("concurrency", concurrency);
    }

    /** Sets which records wait for one another. The default is {@link Order#KEY}. */
    public Options<K, V> order(Order order) {
      return set("order", present(order, "order").name().toLowerCase(Locale.ROOT));
    }

    /** Sets how often a failed record is tried again. The default is 3. */
    public Options<K, V> retries(int retries) {
      return set("retries", retries);
    }

    /** Sets what takes a record after its retries. By default its error stops the workers. */
    public Options<K, V> onFailure(FailureHandler<K, V> onFailure) {
      this.onFailure = present(onFailure, "onFailure");
      return this;
    }

    /**
     * Sets how many unfinished records pause a partition. The default is 1,000, or four times the
     * concurrency if that is more.
     */
    public Options<K, V> maxRecords(int maxRecords) {
      return set("max_records", maxRecords);
    }

    /** Sets the bytes of unfinished records, which partitions share. The default is 64 MiB. */
    public Options<K, V> maxBytes(long maxBytes) {
      return set("max_bytes", maxBytes);
    }

    /**
     * Sets where handlers run, which should have a thread for each unit of concurrency, and is not
     * shut down. By default the workers have threads of their own.
     */
    public Options<K, V> executor(Executor executor) {
      this.executor = present(executor, "executor");
      return this;
    }

    private Options<K, V> set(String name, Object value) {
      settings.put(name, value.toString());
      return this;
    }
  }

  private Workers() {}

  /** The same as {@link #run(Consumer, Handler, Options)}, with the default options. */
  public static <K, V> void run(Consumer<K, V> consumer, Handler<K, V> handler) throws Exception {
    run(consumer, handler, new Options<>());
  }

  /**
   * Polls a subscribed {@link StickyrackConsumer} on this thread, and hands its records to the
   * handler until the workers stop. The consumer is then unsubscribed, and should be closed.
   *
   * <p>{@link StickyrackConsumer#retire}, {@link Consumer#wakeup} and an interrupt stop them: what
   * is running is finished and committed, and the member retires.
   *
   * @throws StickyrackException at the start, if an option is bad or the consumer cannot be safe
   * @throws InterruptedException after retiring, if this thread was interrupted
   * @throws Exception what stopped the workers: a handler's last error, or that of {@code
   *     onFailure}, the rebalance listener or the consumer
   */
  public static <K, V> void run(
      Consumer<K, V> consumer, Handler<K, V> handler, Options<? super K, ? super V> options)
      throws Exception {
    if (!(present(consumer, "consumer") instanceof StickyrackConsumer)) {
      throw new StickyrackException(
          Code.INVALID_INPUT,
          "workers need a StickyrackConsumer, and this is a " + consumer.getClass().getName());
    }
    // Nothing can be put into a record, so a handler of wider ones takes these too.
    @SuppressWarnings("unchecked")
    Options<K, V> own = (Options<K, V>) present(options, "options");
    ((StickyrackConsumer<K, V>) consumer)
        .driver.runWorkers(
            new Dispatcher<>(
                own.settings, present(handler, "handler"), own.onFailure, own.executor));
  }
}
