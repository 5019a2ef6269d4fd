package io.stickyrack.internal.consumer;

import java.util.List;
import java.util.Map;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.MetricsReporter;

/** Kafka closes its reporters in every {@code close}, also in one that we cannot override. */
final class CloseHook implements MetricsReporter {
  private final Runnable action;

  CloseHook(Runnable action) {
    this.action = action;
  }

  @Override
  public void close() {
    action.run();
  }

  @Override
  public void configure(Map<String, ?> configs) {}

  @Override
  public void init(List<KafkaMetric> metrics) {}

  @Override
  public void metricChange(KafkaMetric metric) {}

  @Override
  public void metricRemoval(KafkaMetric metric) {}
}
