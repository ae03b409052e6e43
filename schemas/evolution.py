"""Check that records written with another version of a schema can be read with ours."""

import json

import avro.errors
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

from spallwatch.errors import BadInput
from spallwatch.schemas.codec import Schema, schema
from spallwatch.schemas.stages import TYPES

MAX_SCHEMA_BYTES = 200_000


def readable(text: bytes) -> Schema:
    """The schema in the text. Raises BadInput with the cause if ours cannot read its records."""
    if len(text) > MAX_SCHEMA_BYTES:
        raise BadInput(f"A schema may have {MAX_SCHEMA_BYTES:,} bytes.")
    try:
        written: Schema = json.loads(text)
        writer = avro.schema.parse(json.dumps(written))
    except (ValueError, RecursionError, avro.errors.AvroException) as error:
        raise BadInput(f"This is not a self-contained Avro schema: {error}") from None
    if (name := getattr(writer, "name", None)) not in TYPES:
        raise BadInput(f"The schema must be a record named as one of {', '.join(sorted(TYPES))}.")
    reader = avro.schema.parse(json.dumps(schema(name)))
    result = ReaderWriterCompatibilityChecker().get_compatibility(reader, writer)
    if result.compatibility is not SchemaCompatibilityType.compatible:
        causes = "; ".join(sorted(result.messages))
        raise BadInput(f"Its records cannot be read as a {name}, because of: {causes}")
    return written
