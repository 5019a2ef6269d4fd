package io.stickyrack.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs a class's {@code main} in a JVM of its own, on the tests' class path. */
final class Jvm {
  private Jvm() {}

  /** Returns all that it printed. It must succeed. */
  static String run(Class<?> main, String... options) throws IOException, InterruptedException {
    return run(List.of(), main, options);
  }

  /** The cap covers the whole address space, so the JVM's own reservations must be small. */
  static String runInOneGibibyte(Class<?> main) throws IOException, InterruptedException {
    return run(
        List.of("sh", "-c", "ulimit -v 1048576 && MALLOC_ARENA_MAX=1 exec \"$@\"", "sh"),
        main,
        "-Xmx256m",
        "-XX:CompressedClassSpaceSize=32m",
        "-XX:ReservedCodeCacheSize=32m");
  }

  private static String run(List<String> launcher, Class<?> main, String... options)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(launcher);
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of("-Xcheck:jni", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
    if (Runtime.version().feature() >= 17) {
      command.add("--enable-native-access=ALL-UNNAMED");
    }
    command.addAll(List.of(options));
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertEquals(0, process.waitFor(), output);
    assertFalse(output.contains("WARNING"), output);
    return output.strip();
  }
}
