package io.stickyrack.broker;

import java.util.AbstractSet;
import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;

/** A sorted stretch of an array as an immutable set: one object, where a hash set takes many. */
final class PartitionSet extends AbstractSet<Integer> {
  private final int[] partitions;
  private final int start;
  private final int end;

  PartitionSet(int[] partitions, int start, int end) {
    this.partitions = partitions;
    this.start = start;
    this.end = end;
  }

  @Override
  public int size() {
    return end - start;
  }

  @Override
  public boolean contains(Object value) {
    return value instanceof Integer partition
        && Arrays.binarySearch(partitions, start, end, partition) >= 0;
  }

  @Override
  public Iterator<Integer> iterator() {
    return new Iterator<>() {
      private int position = start;

      @Override
      public boolean hasNext() {
        return position < end;
      }

      @Override
      public Integer next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return partitions[position++];
      }
    };
  }
}
