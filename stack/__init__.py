"""Local Kafka and Redis servers, and the supervisor that runs them with the workers."""
