package io.stickyrack;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs tests/vectors, whose README has the formats. */
final class VectorsTest {
  private static String read(String file) throws IOException {
    return Files.readString(Path.of(System.getProperty("checkout"), "tests", "vectors", file));
  }

  static Stream<Named<String>> assignCases() throws IOException {
    return read("assign.tsv").lines().map(line -> Named.of(line.split("\t")[0], line));
  }

  static Stream<Named<String>> wireCases() throws IOException {
    return Stream.of(read("wire.tsv").split("\nend\n"))
        .map(text -> Named.of(text.split("\t")[1], text));
  }

  @ParameterizedTest
  @MethodSource("assignCases")
  void plainAssign(String line) {
    String[] fields = line.split("\t");
    assertEquals(fields[3], Stickyrack.assign(fields[2], options(fields[1])));
  }

  @ParameterizedTest
  @MethodSource("wireCases")
  void leadersStep(String text) {
    Map<String, String> options = Map.of();
    Map<String, List<List<String>>> topics = new HashMap<>();
    List<Assignor.Member> members = new ArrayList<>();
    Map<String, String> expected = new HashMap<>();
    for (String line : text.split("\n")) {
      String[] fields = line.split("\t", -1);
      if (fields[0].equals("case")) {
        options = options(fields[2]);
      } else if (fields[0].equals("topic")) {
        List<List<String>> partitions = new ArrayList<>();
        Stream.of(fields).skip(2).forEach(replicas -> partitions.add(racks(replicas)));
        topics.put(fields[1], partitions);
      } else {
        String instanceId = fields[2].equals("-") ? null : fields[2];
        members.add(new Assignor.Member(fields[1], instanceId, bytes(fields[3])));
        expected.put(fields[1], Arrays.toString(bytes(fields[4])));
      }
    }
    Map<String, String> actual = new HashMap<>();
    try (Assignor leader = new Assignor(options)) {
      leader.assign(members, topics).forEach((id, given) -> actual.put(id, Arrays.toString(given)));
    }
    assertEquals(expected, actual);
  }

  private static Map<String, String> options(String pairs) {
    Map<String, String> options = new HashMap<>();
    for (String pair : pairs.isEmpty() ? new String[0] : pairs.split(",")) {
      options.put(pair.split("=")[0], pair.split("=")[1]);
    }
    return options;
  }

  private static List<String> racks(String replicas) {
    List<String> racks =
        Arrays.asList(replicas.equals("-") ? new String[0] : replicas.split(",", -1));
    racks.replaceAll(rack -> rack.equals("?") ? null : rack);
    return racks;
  }

  private static byte[] bytes(String hex) {
    byte[] bytes = new byte[hex.length() / 2];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) Integer.parseInt(hex, 2 * i, 2 * i + 2, 16);
    }
    return bytes;
  }
}
