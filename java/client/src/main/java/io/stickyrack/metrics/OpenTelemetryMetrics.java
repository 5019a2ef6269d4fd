package io.stickyrack.metrics;

import io.opentelemetry.api.common.Attributes;
import io.opentelemetry.api.common.AttributesBuilder;
import io.opentelemetry.api.metrics.MeterProvider;
import io.opentelemetry.api.metrics.ObservableDoubleMeasurement;
import io.stickyrack.Stickyrack;
import io.stickyrack.internal.Sample;
import io.stickyrack.internal.consumer.Meter;
import io.stickyrack.internal.consumer.Roster;
import java.util.HashSet;
import java.util.Set;

/** Gives OpenTelemetry the metrics of every open stickyrack consumer, present and future. */
public final class OpenTelemetryMetrics {
  private OpenTelemetryMetrics() {}

  /** Adds them to this provider. Call it once for each provider. */
  public static void register(MeterProvider provider) {
    var instruments =
        provider.meterBuilder("stickyrack").setInstrumentationVersion(Stickyrack.version()).build();
    Set<String> names = new HashSet<>();
    for (Sample sample : Meter.catalogue()) {
      if (!names.add(sample.name)) {
        continue;
      }
      if (sample.isCounter()) {
        instruments
            .counterBuilder(sample.name)
            .ofDoubles()
            .setDescription(sample.help)
            .buildWithCallback(measurement -> observe(sample.name, measurement));
      } else {
        instruments
            .gaugeBuilder(sample.name)
            .setDescription(sample.help)
            .buildWithCallback(measurement -> observe(sample.name, measurement));
      }
    }
  }

  private static void observe(String name, ObservableDoubleMeasurement measurement) {
    for (var consumer : Roster.open().entrySet()) {
      for (Sample sample : consumer.getKey().samples()) {
        if (sample.name.equals(name)) {
          AttributesBuilder attributes = Attributes.builder();
          consumer.getValue().forEach(attributes::put);
          if (!sample.cause.isEmpty()) {
            attributes.put("cause", sample.cause);
          }
          measurement.record(sample.value, attributes.build());
        }
      }
    }
  }
}
