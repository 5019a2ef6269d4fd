"""The live handover benchmark: ci/bench handover."""
