"""Many scenes: find them, skip the finished ones, hand the rest to workers, keep the results."""
