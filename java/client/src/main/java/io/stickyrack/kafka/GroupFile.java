package io.stickyrack.kafka;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.UUID;

/** Writes the latest rebalance down, for {@code stickyrack assign} to replay. */
final class GroupFile {
  private GroupFile() {}

  /** Replaces the file in one step. A failure must not stop the group, so it is only a warning. */
  static void write(Path file, byte[] content, String logPrefix) {
    Path draft = file.resolveSibling(".stickyrack-" + UUID.randomUUID() + ".tmp");
    try {
      Files.write(draft, content, StandardOpenOption.CREATE_NEW);
      Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      draft.toFile().delete();
      ConsumerAssignor.LOG.warn(
          "{}cannot write stickyrack.group.file {}", logPrefix, Settings.oneLine(file + ": " + e));
    }
  }
}
