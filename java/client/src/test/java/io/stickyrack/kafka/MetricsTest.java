package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.opentelemetry.api.common.AttributeKey;
import io.opentelemetry.sdk.metrics.SdkMeterProvider;
import io.opentelemetry.sdk.metrics.data.MetricDataType;
import io.opentelemetry.sdk.testing.exporter.InMemoryMetricReader;
import io.stickyrack.metrics.MicrometerMetrics;
import io.stickyrack.metrics.OpenTelemetryMetrics;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class MetricsTest {
  /** Each documented name with its kind, for each of the client ids. */
  private static Set<String> documented(String... clientIds) throws IOException {
    String page = Files.readString(Path.of(System.getProperty("checkout"), "docs/monitoring.md"));
    Set<String> series = new TreeSet<>();
    for (var name = Pattern.compile("`(stickyrack_\\w+)`").matcher(page); name.find(); ) {
      for (String id : clientIds) {
        series.add(series(name.group(1), name.group(1).endsWith("_total"), id));
      }
    }
    return series;
  }

  private static String series(String name, boolean isCounter, String clientId) {
    return name + (isCounter ? " counter " : " gauge ") + clientId;
  }

  private static Set<String> exported(SimpleMeterRegistry registry) {
    Set<String> series = new TreeSet<>();
    for (var meter : registry.getMeters()) {
      var id = meter.getId();
      series.add(series(id.getName(), meter instanceof FunctionCounter, id.getTag("client_id")));
    }
    return series;
  }

  @Test
  void micrometerHasEveryOpenConsumerOnceAndNoClosedOne() throws IOException {
    var registry = new SimpleMeterRegistry();
    var earlier = Consumers.ours("pod");
    try (var metrics = new MicrometerMetrics()) {
      metrics.bindTo(registry);
      var later = Consumers.ours("pod");
      assertEquals(documented("pod", "pod#2"), exported(registry));
      var age = registry.get("stickyrack_last_rebalance_age_seconds");
      assertEquals(-1, age.tags("group", "test", "client_id", "pod").gauge().value());
      later.close();
      assertEquals(documented("pod"), exported(registry));
    } finally {
      earlier.close();
    }
    assertEquals(Set.of(), exported(registry));
  }

  @Test
  void openTelemetryHasAConsumerThatIsMadeLater() throws IOException {
    var reader = InMemoryMetricReader.create();
    OpenTelemetryMetrics.register(SdkMeterProvider.builder().registerMetricReader(reader).build());
    var consumer = Consumers.ours("pod");
    Set<String> series = new TreeSet<>();
    for (var metric : reader.collectAllMetrics()) {
      for (var point : metric.getData().getPoints()) {
        String id = point.getAttributes().get(AttributeKey.stringKey("client_id"));
        series.add(series(metric.getName(), metric.getType() == MetricDataType.DOUBLE_SUM, id));
      }
    }
    consumer.close();
    assertEquals(documented("pod"), series);
    assertTrue(reader.collectAllMetrics().isEmpty());
  }

  @Test
  @Tag("newest-kafka")
  void closingWithOptionsEndsTheMetricsAndARetirement() throws Exception {
    var registry = new SimpleMeterRegistry();
    try (var metrics = new MicrometerMetrics()) {
      metrics.bindTo(registry);
      var consumer = Consumers.ours("pod");
      var retired = consumer.retire();
      consumer.close(CloseOptions.timeout(java.time.Duration.ZERO));
      retired.get(1, TimeUnit.MINUTES);
      assertEquals(Set.of(), exported(registry));
    }
  }
}
