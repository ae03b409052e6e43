"""Ways in from MQTT and from a collector's folder."""
