"""Kafka's clients, topics and errors."""
