package io.stickyrack.bench;

import java.util.List;
import java.util.Map;

/** The members in a round, each with the partitions that it owns of each topic. */
record Round(int generation, Map<String, Map<String, List<Integer>>> owned) {}
