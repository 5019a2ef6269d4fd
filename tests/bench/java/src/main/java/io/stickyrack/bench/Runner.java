package io.stickyrack.bench;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;

/** The runner for Java assignors; tests/bench/runner.py has the protocol. */
public final class Runner {
  private static final ObjectMapper JSON =
      new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  private record Request(
      int generation, Map<String, Map<String, List<Integer>>> owned, double seconds) {}

  private Runner() {}

  public static void main(String[] arguments) throws Exception {
    serve(contender(arguments[0], JSON.readValue(new File(arguments[1]), Group.class)));
  }

  private static Contender<?> contender(String className, Group group) {
    // By name, because loading the class is timed.
    boolean inBroker = className.contains(".broker.") || className.contains("Uniform");
    return inBroker ? new BrokerContender(className, group) : new ClientContender(className, group);
  }

  private static <R> void serve(Contender<R> contender) throws Exception {
    // A consumer has started its logging long before it loads an assignor.
    org.slf4j.LoggerFactory.getILoggerFactory();
    long loadStart = System.nanoTime();
    contender.load();
    double loadMs = msSince(loadStart);

    BufferedReader lines =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      Request request = JSON.readValue(line, Request.class);
      if (request.owned() == null) {
        answer(Map.of("ms", AssignBenchmark.medianMs(contender, request.seconds())));
        continue;
      }
      contender.prepare(new Round(request.generation(), request.owned()));
      contender.refresh();
      answer(Map.of());
      long start = System.nanoTime();
      R result = contender.call();
      answer(Map.of("ms", msSince(start), "load_ms", loadMs));
      answer(contender.assignment(result));
    }
  }

  private static double msSince(long start) {
    return (System.nanoTime() - start) / 1e6;
  }

  private static void answer(Object value) throws IOException {
    System.out.writeBytes(JSON.writeValueAsBytes(value));
    System.out.println();
  }
}
