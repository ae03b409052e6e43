"""Tests on real Kafka, Redis and Mosquitto."""
