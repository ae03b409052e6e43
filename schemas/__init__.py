"""The records: their Avro schemas, encoding, units and limits."""
