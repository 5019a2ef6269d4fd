package io.stickyrack.internal;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;

/** Loads the native library, once for each class loader. */
public final class NativeLibrary {
  /** The jar and the library must agree on it, since the bridge changes between releases. */
  public static final String VERSION = "0.1.0";

  /** The system property that names a library file to load instead of the jar's. */
  public static final String PATH_PROPERTY = "stickyrack.library.path";

  /** The system property that names the folder to unpack the jar's library under. */
  public static final String TMPDIR_PROPERTY = "stickyrack.tmpdir";

  private static volatile boolean loaded;

  private NativeLibrary() {}

  /**
   * Loads the library unless that is done. Not a static initializer, so that every attempt fails
   * with the cause rather than with a {@code NoClassDefFoundError}.
   */
  public static void load() {
    if (!loaded) {
      loadOnce();
    }
  }

  private static synchronized void loadOnce() {
    if (loaded) {
      return;
    }
    String path = System.getProperty(PATH_PROPERTY);
    if (path == null) {
      loadFromJar();
    } else {
      loadFromPath(path);
    }
    loaded = true;
  }

  private static void loadFromPath(String path) {
    try {
      link(new File(path));
    } catch (UnsatisfiedLinkError e) {
      throw failure(
          "cannot load "
              + path
              + ": "
              + e.getMessage()
              + ". Set -D"
              + PATH_PROPERTY
              + " to the stickyrack_jni library file built for this platform, or unset it",
          e);
    }
  }

  private static void loadFromJar() {
    Platform platform = Platform.current();
    String resource = platform.resource();
    String parent = System.getProperty(TMPDIR_PROPERTY, System.getProperty("java.io.tmpdir"));
    try (InputStream library =
        resource == null ? null : NativeLibrary.class.getResourceAsStream(resource)) {
      if (library == null) {
        throw failure(
            "this stickyrack jar has no native library for "
                + platform
                + ". Build one with `cargo build --release --package stickyrack-jni` and name the"
                + " file with -D"
                + PATH_PROPERTY,
            null);
      }
      unpackAndLink(library, Path.of(parent), new File(resource).getName());
    } catch (IOException | InvalidPathException | UnsatisfiedLinkError e) {
      throw failure(
          "cannot unpack and load stickyrack's native library under "
              + parent
              + ": "
              + e
              + ". If that folder is missing, read-only or mounted noexec, name another with -D"
              + TMPDIR_PROPERTY
              + ", or name an unpacked library with -D"
              + PATH_PROPERTY,
          e);
    }
  }

  /**
   * The folder is new and private: no other user can swap the file, and a second class loader gets
   * a path of its own, as the JVM requires.
   */
  private static void unpackAndLink(InputStream library, Path parent, String name)
      throws IOException {
    File folder = newPrivateFolder(parent).toFile();
    File file = new File(folder, name);
    try {
      try (OutputStream copy = new FileOutputStream(file)) {
        library.transferTo(copy);
      }
      link(file);
    } finally {
      // Windows refuses to delete a loaded library; there it stays behind.
      file.delete();
      folder.delete();
    }
  }

  /**
   * Seeding the random names of {@code createTempDirectory} takes as long as all else in loading.
   * The name need not be secret: creating the folder fails if anything has that name.
   */
  private static Path newPrivateFolder(Path parent) throws IOException {
    try {
      return Files.createDirectory(
          parent.resolve("stickyrack-" + System.nanoTime()),
          PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
    } catch (FileAlreadyExistsException | UnsupportedOperationException takenOrNotPosix) {
      return Files.createTempDirectory(parent, "stickyrack-");
    }
  }

  private static void link(File file) {
    System.load(file.getAbsolutePath());
    String found = version();
    if (!VERSION.equals(found)) {
      throw failure(
          "the native library "
              + file
              + " is stickyrack "
              + found
              + ", but the jar is "
              + VERSION
              + ". Keep one stickyrack jar on the class path, and unset -D"
              + PATH_PROPERTY
              + " or point it at a library of the jar's version",
          null);
    }
  }

  private static StickyrackException failure(String message, Throwable cause) {
    StickyrackException failure = new StickyrackException(Code.INTERNAL, message);
    failure.initCause(cause);
    return failure;
  }

  /** The one native method whose signature can never change. */
  private static native String version();

  /** Panics on purpose, so that tests can see what the caller gets. */
  static native void forcePanic();
}
