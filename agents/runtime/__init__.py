"""What runs the stages on Kafka: the runner, and Faust behind one adapter."""
