"""Talk to language servers: framing, processes, readiness, freshness and the pool."""
