"""Make a prefix ready for use, or remove it."""

import uuid

import msgspec

from spallwatch.models.artefact import shipped
from spallwatch.schemas import codec
from spallwatch.schemas.stages import STAGES, TYPES
from spallwatch.settings import Settings
from spallwatch.store import redis
from spallwatch.store.catalog import Catalog, slot
from spallwatch.store.checkpoints import Checkpoint, Checkpoints
from spallwatch.store.documents import FORMAT, Layout
from spallwatch.store.kafka.clients import Reader
from spallwatch.store.kafka.positions import Position
from spallwatch.store.kafka.topics import create_topics, delete_topics
from spallwatch.store.topic_checks import refuse_unfit_topics


def prepare(settings: Settings) -> Catalog:
    """Create the topics and publish the schemas and shipped models. Safe to repeat."""
    catalog = Catalog(settings)
    documents = catalog.documents
    documents.cached("layout")  # A wrong Redis address should fail before anything is created.
    partitions = create_topics(settings)
    documents.check_origin()
    refuse_unfit_topics(documents)
    with documents.changing():
        if documents.cached("layout") is None:
            layout = Layout(FORMAT, uuid.uuid4().hex, partitions)
            documents.put({"layout": msgspec.json.encode(layout)})
    catalog.layout  # noqa: B018 - refuses a newer format before anything is added
    _stamp_checkpoints_past_the_end(catalog)
    # Kept for good, so that later versions can read what this one wrote.
    catalog.add_schemas(map(codec.schema, TYPES))
    with catalog.change() as draft:
        for artefact in shipped():
            draft.models.append(artefact)
            if slot(artefact.role, artefact.kind) not in draft.history:  # The user's choice stays.
                draft.activate(artefact)
    return catalog


def _stamp_checkpoints_past_the_end(catalog: Catalog) -> None:
    """Migrate the checkpoints that 0.1.0 left waiting after a restore of Kafka.

    They have no stamp, so the restore shows only until new records pass their offsets.
    """
    for stage in STAGES:
        checkpoints = Checkpoints(catalog.settings, stage.name)
        held = checkpoints.positions(range(catalog.layout.partitions))
        if not any(at.offset and not at.stamp for at in held.values()):
            continue
        with Reader(catalog.settings, stage.source) as reader:
            ends = {partition.partition: end for partition, end in reader.ends().items()}
        for partition, at in held.items():
            if not at.stamp and at.offset > ends[partition]:
                shared = checkpoints.load(partition, ()).shared
                # The first agent noted its last tick. The others know repeats, and start over.
                ticked_us = msgspec.msgpack.decode(shared)["ticked"] if shared else 0
                stamped = Position(max(ticked_us // 1000, 1), at.offset)
                checkpoints.commit(partition, at, Checkpoint(stamped, shared))


def open_catalog(settings: Settings) -> Catalog:
    """The catalog of a prefix, which is prepared first if it is new."""
    catalog = Catalog(settings)
    return catalog if catalog.documents.cached("head") else prepare(settings)


def remove(settings: Settings) -> None:
    """Delete every topic and key of the prefix."""
    delete_topics(settings)
    client = redis.connect(settings)
    with redis.reaching(settings):
        for key in client.scan_iter(settings.key("*"), count=1000):
            client.unlink(key)
