package io.stickyrack.live.spring;

import static io.stickyrack.live.Stage.POLL;
import static io.stickyrack.live.Stage.await;

import io.stickyrack.kafka.StickyrackConsumer;
import io.stickyrack.live.Churn;
import io.stickyrack.live.Stage;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.support.Acknowledgment;

/**
 * The scenes of test_spring.py. The first argument names the method, and the others are properties.
 * Each application context stands for one instance of an application.
 */
public final class Scenes {
  private static final String WITHOUT_STARTER = "stickyrack.enabled=false";

  private static final String ASYNC_ACKS = "spring.kafka.listener.async-acks=true";
  private static final String MANUAL_ACKS = "spring.kafka.listener.ack-mode=manual";

  private final Stage stage;
  private final List<String> properties;

  private Scenes(Stage stage, List<String> properties) {
    this.stage = stage;
    this.properties = properties;
  }

  public static void main(String[] arguments) {
    Stage.perform(
        arguments,
        (stage, own) ->
            Scenes.class
                .getDeclaredMethod(own.get(0))
                .invoke(new Scenes(stage, own.subList(1, own.size()))));
  }

  @EnableAutoConfiguration
  static class Application {
    /** Hides each consumer behind a proxy, as tracing libraries do. */
    @Bean
    @ConditionalOnProperty("traced")
    static BeanPostProcessor tracing() {
      return new BeanPostProcessor() {
        @Override
        public Object postProcessAfterInitialization(Object bean, String name) {
          if (bean instanceof ConsumerFactory<?, ?> factory) {
            trace(factory);
          }
          return bean;
        }
      };
    }

    @SuppressWarnings("unchecked")
    private static <K, V> void trace(ConsumerFactory<K, V> factory) {
      factory.addPostProcessor(consumer -> (Consumer<K, V>) new ProxyFactory(consumer).getProxy());
    }
  }

  /** Passes each value on. */
  static class Reader {
    private final java.util.function.Consumer<String> handler;

    Reader(java.util.function.Consumer<String> handler) {
      this.handler = handler;
    }

    @KafkaListener(topics = "#{'${topics}'.split(',')}")
    void read(String value) {
      handler.accept(value);
    }
  }

  /** Leaves its records open until a revocation, and then finishes those of kept partitions. */
  static class AsyncReader implements ConsumerAwareRebalanceListener {
    final Map<Acknowledgment, Integer> open = new ConcurrentHashMap<>();
    volatile boolean hasRevoked;
    volatile long furthest;

    @KafkaListener(topics = "${topics}")
    void read(ConsumerRecord<String, String> record, Acknowledgment acknowledgment) {
      furthest = Math.max(furthest, record.offset());
      if (hasRevoked) {
        acknowledgment.acknowledge();
      } else {
        open.put(acknowledgment, record.partition());
      }
    }

    @Override
    public void onPartitionsRevokedBeforeCommit(
        Consumer<?, ?> consumer, Collection<TopicPartition> revoked) {
      revoked.forEach(partition -> open.values().removeIf(it -> it == partition.partition()));
      open.keySet().forEach(Acknowledgment::acknowledge);
      open.clear();
      hasRevoked = true;
    }
  }

  private ConfigurableApplicationContext start(Object listener, String... more) {
    ApplicationContextInitializer<GenericApplicationContext> addListener =
        context -> context.registerBean("listener", typeOf(listener), () -> listener);
    return new SpringApplicationBuilder(Application.class)
        .properties(
            "spring.main.banner-mode=off",
            "logging.level.org=warn",
            "spring.kafka.bootstrap-servers=" + stage.bootstrap,
            "spring.kafka.consumer.group-id=" + stage.group,
            "spring.kafka.consumer.auto-offset-reset=earliest",
            "topics=" + stage.topic)
        .properties(properties.toArray(String[]::new))
        .properties(more)
        .initializers(addListener)
        .run();
  }

  @SuppressWarnings("unchecked")
  private static Class<Object> typeOf(Object bean) {
    return (Class<Object>) bean.getClass();
  }

  /** The first two instances are from before the starter, so it begins as a rolling deploy. */
  void churn() throws Exception {
    Churn churn = new Churn(stage);
    churn.run(
        4,
        number ->
            start(
                    new Reader(churn::note),
                    "spring.kafka.listener.concurrency=4",
                    "stickyrack.enabled=" + (number >= 2))
                ::close);
  }

  void asyncChurn() throws Exception {
    Churn churn = new Churn(stage);
    churn.run(
        4,
        number ->
            start(
                    new FutureReader(churn::note),
                    "spring.kafka.listener.concurrency=4",
                    ASYNC_ACKS,
                    MANUAL_ACKS)
                ::close);
  }

  /** Passes each value on a little later, on another thread. */
  static class FutureReader {
    private static final Executor LATER =
        CompletableFuture.delayedExecutor(30, TimeUnit.MILLISECONDS, Runnable::run);

    private final java.util.function.Consumer<String> handler;

    FutureReader(java.util.function.Consumer<String> handler) {
      this.handler = handler;
    }

    @KafkaListener(topics = "${topics}")
    void read(String value, Acknowledgment acknowledgment) {
      CompletableFuture.runAsync(() -> handler.accept(value), LATER)
          .thenRun(acknowledgment::acknowledge);
    }
  }

  @SuppressWarnings("unchecked")
  void transactions() throws Exception {
    Churn churn = new Churn(stage);
    String output = churn.watchOutput();
    churn.run(
        4,
        number -> {
          var template = new CompletableFuture<KafkaTemplate<String, String>>();
          var context =
              start(
                  new BatchReader(values -> values.forEach(it -> template.join().send(output, it))),
                  "spring.kafka.listener.concurrency=4",
                  "spring.kafka.listener.type=batch",
                  "spring.kafka.producer.transaction-id-prefix="
                      + stage.group
                      + "-"
                      + number
                      + "-");
          template.complete(context.getBean(KafkaTemplate.class));
          return context::close;
        });
  }

  /** Passes each batch on. */
  static class BatchReader {
    private final java.util.function.Consumer<List<String>> handler;

    BatchReader(java.util.function.Consumer<List<String>> handler) {
      this.handler = handler;
    }

    @KafkaListener(topics = "${topics}")
    void read(List<String> values) {
      handler.accept(values);
    }
  }

  /** A listener on two topics of two partitions, through the two deploys of the manual. */
  void coPartitioning() throws Exception {
    String topics = "topics=" + stage.topic + "," + stage.createTopic("-other");
    List<String> steps = new ArrayList<>();
    ConfigurableApplicationContext old = start(new Reader(value -> {}), topics, WITHOUT_STARTER);
    for (String strategy : List.of("auto", "auto", "cooperative-range", "cooperative-range")) {
      var next = start(new Reader(value -> {}), topics, "stickyrack.strategy=" + strategy);
      await("two partitions each", () -> shares().size() == 2 && stage.isStable());
      steps.add(stage.describe().partitionAssignor() + " " + shares());
      old.close();
      old = next;
    }
    stage.report("steps", steps);
  }

  /** The partition numbers of each member that has two partitions. */
  private Set<String> shares() throws Exception {
    Set<String> shares = new TreeSet<>();
    for (var member : stage.describe().members()) {
      var held = member.assignment().topicPartitions();
      if (held.size() == 2) {
        shares.add(held.stream().map(TopicPartition::partition).sorted().toList().toString());
      }
    }
    return shares;
  }

  private Consumer<String, String> joinOther() throws Exception {
    Consumer<String, String> other = new StickyrackConsumer<>(stage.config());
    other.subscribe(List.of(stage.topic));
    await("a partition each", () -> other.poll(POLL) != null && !other.assignment().isEmpty());
    return other;
  }

  void retireOnShutdown() throws Exception {
    AtomicInteger read = new AtomicInteger();
    var context =
        start(new Reader(value -> read.incrementAndGet()), "stickyrack.handover-timeout=5m");
    stage.send(2);
    await("the first records", () -> stage.committed() == 2);
    // It polls no more for now, so no join can end.
    Consumer<String, String> other = joinOther();
    // A member that is asked to retire during a round leaves at the end of that one.
    await("the end of round two", () -> stage.metric("round_two") > 0);
    CompletableFuture<Void> closed = CompletableFuture.runAsync(context::close);
    await("the join", () -> !stage.isStable());
    stage.send(20);
    await("records during the shutdown", () -> read.get() == 12);
    stage.report("closed early", closed.isDone());
    AtomicInteger othersRead = new AtomicInteger();
    await(
        "the handover",
        () ->
            othersRead.addAndGet(other.poll(POLL).count()) >= 10 && other.assignment().size() == 2);
    closed.join();
    stage.send(2);
    await("later records", () -> othersRead.addAndGet(other.poll(POLL).count()) >= 12);
    stage.report("read", read.get() + othersRead.get());
  }

  void asyncAcks() throws Exception {
    AsyncReader reader = new AsyncReader();
    start(reader, ASYNC_ACKS, MANUAL_ACKS, "stickyrack.handover-timeout=100ms");
    stage.send(2);
    await("an open record", () -> !reader.open.isEmpty());
    Consumer<String, String> other = joinOther();
    // The other member reads its own records meanwhile. Only the control waits for them all.
    int patience = properties.contains(WITHOUT_STARTER) ? 100 : 1200;
    for (int sent = 0; sent < patience && reader.furthest == 0; sent++) {
      stage.send(2);
      Stage.read(other, 1);
      Thread.sleep(100);
    }
    stage.report("stalled", reader.furthest == 0);
  }

  void load() throws Exception {
    start(new Reader(value -> {}));
    await(
        "a load",
        () -> {
          stage.send(2);
          return stage.metric("stickyrack_load") > 0;
        });
    stage.report("measured", true);
  }

  void startUp() throws Exception {
    try {
      AtomicInteger read = new AtomicInteger();
      start(new Reader(value -> read.incrementAndGet()));
      stage.send(1);
      await("a record", () -> read.get() == 1);
      stage.report("assignor", stage.describe().partitionAssignor());
    } catch (RuntimeException e) {
      stage.report("error", NestedExceptionUtils.getMostSpecificCause(e).getMessage());
    }
  }
}
