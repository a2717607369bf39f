"""Sound from files and arrays: streams, the cache and fingerprints."""
