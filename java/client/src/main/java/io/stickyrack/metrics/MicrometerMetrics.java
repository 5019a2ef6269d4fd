package io.stickyrack.metrics;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.stickyrack.internal.Sample;
import io.stickyrack.internal.consumer.Meter;
import io.stickyrack.internal.consumer.Roster;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.ToDoubleFunction;

/** Gives Micrometer the metrics of every open stickyrack consumer, present and future. */
public final class MicrometerMetrics implements MeterBinder, AutoCloseable {
  private final List<Binding> bindings = new CopyOnWriteArrayList<>();

  /** Does nothing until it is bound to a registry. */
  public MicrometerMetrics() {}

  @Override
  public void bindTo(MeterRegistry registry) {
    Binding binding = new Binding(registry);
    bindings.add(binding);
    Roster.watch(binding);
  }

  /** Takes the metrics out of every registry that this is bound to. */
  @Override
  public void close() {
    bindings.forEach(Roster::stopWatching);
    bindings.clear();
  }

  private static final class Binding implements Roster.Watcher {
    private final MeterRegistry registry;
    private final Map<Meter, List<io.micrometer.core.instrument.Meter>> registered =
        new HashMap<>();

    Binding(MeterRegistry registry) {
      this.registry = registry;
    }

    @Override
    public void opened(Meter consumer, Map<String, String> labels) {
      Tags tags = Tags.empty();
      for (Map.Entry<String, String> label : labels.entrySet()) {
        tags = tags.and(label.getKey(), label.getValue());
      }
      var meters = registered.computeIfAbsent(consumer, any -> new ArrayList<>());
      for (int index = 0; index < consumer.samples().size(); index++) {
        meters.add(register(consumer, index, tags));
      }
    }

    private io.micrometer.core.instrument.Meter register(Meter consumer, int index, Tags labels) {
      Sample sample = consumer.samples().get(index);
      Tags tags = sample.cause.isEmpty() ? labels : labels.and("cause", sample.cause);
      ToDoubleFunction<Meter> value = it -> it.samples().get(index).value;
      return sample.isCounter()
          ? FunctionCounter.builder(sample.name, consumer, value)
              .description(sample.help)
              .tags(tags)
              .register(registry)
          : Gauge.builder(sample.name, consumer, value)
              .description(sample.help)
              .tags(tags)
              .register(registry);
    }

    @Override
    public void closed(Meter consumer) {
      registered.getOrDefault(consumer, List.of()).forEach(registry::remove);
      registered.remove(consumer);
    }
  }
}
