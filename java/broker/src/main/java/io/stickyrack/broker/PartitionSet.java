package io.stickyrack.broker;

import java.util.AbstractSet;
import java.util.Arrays;
import java.util.Iterator;
import java.util.NoSuchElementException;

/** A sorted array as an immutable set: one object, where a hash set takes many. */
final class PartitionSet extends AbstractSet<Integer> {
  private final int[] partitions;

  PartitionSet(int[] partitions) {
    this.partitions = partitions;
  }

  @Override
  public int size() {
    return partitions.length;
  }

  @Override
  public boolean contains(Object value) {
    return value instanceof Integer partition && Arrays.binarySearch(partitions, partition) >= 0;
  }

  @Override
  public Iterator<Integer> iterator() {
    return new Iterator<>() {
      private int position;

      @Override
      public boolean hasNext() {
        return position < partitions.length;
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
