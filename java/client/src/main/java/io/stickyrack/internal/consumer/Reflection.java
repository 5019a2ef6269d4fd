package io.stickyrack.internal.consumer;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** Reaches members that their class does not export, and names the one that has moved. */
public final class Reflection {
  private Reflection() {}

  /** Returns the field with this name of a class or its ancestors. */
  public static Field field(Class<?> type, String name) {
    Field field = findField(type, name);
    if (field == null) {
      throw missing(type, name);
    }
    return field;
  }

  /** Returns null if there is none. */
  static Field findField(Class<?> type, String name) {
    for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
      for (Field field : owner.getDeclaredFields()) {
        if (field.getName().equals(name)) {
          field.setAccessible(true);
          return field;
        }
      }
    }
    return null;
  }

  static Method method(Class<?> type, String name, Class<?>... parameters) {
    for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
      try {
        Method method = owner.getDeclaredMethod(name, parameters);
        method.setAccessible(true);
        return method;
      } catch (NoSuchMethodException inherited) {
        continue;
      }
    }
    throw missing(type, name + "()");
  }

  /** Returns the value of an object's field. */
  public static Object read(Object target, String name) {
    return read(target, field(target.getClass(), name));
  }

  static Object read(Object target, Field field) {
    try {
      return field.get(target);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Sets a field of an object. */
  public static void write(Object target, Field field, Object value) {
    try {
      field.set(target, value);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Calls a method that declares no exception, and lets out what it throws. */
  public static Object call(Object target, Method method, Object... arguments) {
    try {
      return method.invoke(target, arguments);
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof Error) {
        throw (Error) e.getCause();
      }
      throw e.getCause() instanceof RuntimeException
          ? (RuntimeException) e.getCause()
          : new IllegalStateException(e.getCause());
    }
  }

  private static StickyrackException missing(Class<?> type, String name) {
    return new StickyrackException(
        Code.INTERNAL,
        type.getName()
            + " has no "
            + name
            + ", so stickyrack does not support this version of it. Use a newer stickyrack, or"
            + " Kafka's own consumer with one of stickyrack's assignors");
  }
}
