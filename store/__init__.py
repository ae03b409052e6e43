"""Access to Kafka and Redis."""
