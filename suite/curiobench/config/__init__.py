"""From task and method names to classes, settings and a protocol."""
