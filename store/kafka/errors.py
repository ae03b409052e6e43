"""kafka-python's errors in a sentence. Its own text may quote a whole request and response."""

import re
import textwrap

from kafka.errors import GroupAuthorizationFailedError, KafkaError, TopicAuthorizationFailedError

from spallwatch.settings import Settings

_LONGEST_CAUSE = 300  # characters
_ADMIN_FAILURE = re.compile(r"Request '(\w+?)Request.*' failed with response '(.*)'", re.DOTALL)
_BROKER_MESSAGE = re.compile(r"""error_message=(['"])(.+?)\1[,)]""")
_RIGHT_FOR_REQUEST = {"CreateTopics": "Create", "DeleteTopics": "Delete"}


def explain(error: KafkaError, settings: Settings) -> str:
    admin_failure = _ADMIN_FAILURE.search(str(error))
    ours = settings.topic("*")
    if isinstance(error, GroupAuthorizationFailedError):
        return lacking(settings, "Read", f"the groups {ours}")
    if isinstance(error, TopicAuthorizationFailedError):
        if admin_failure:
            right = _RIGHT_FOR_REQUEST.get(admin_failure[1], admin_failure[1])
            return lacking(settings, right, f"the topics {ours}")
        # The client names a topic that refused a record by itself, and all others in a set.
        match error.args:
            case [str(topic)]:
                return lacking(settings, "Write", f"the topic {topic}")
            case [set(topics)]:
                return lacking(settings, "Read or Write", f"the topic {min(topics)}")
        return lacking(settings, "Read or Write", f"the topics {ours}")
    if admin_failure:
        said = _BROKER_MESSAGE.search(admin_failure[2])
        cause = textwrap.shorten(said[2] if said else type(error).__name__, _LONGEST_CAUSE)
        return f"Kafka at {settings.kafka} refuses {admin_failure[1]} for {ours}: {cause}"
    cause = textwrap.shorten(str(error), _LONGEST_CAUSE)
    return f"Kafka at {settings.kafka} is unavailable: {cause}"


def lacking(settings: Settings, right: str, resource: str) -> str:
    account = settings.kafka_user or "ANONYMOUS"
    return f"Kafka's account {account} needs the right {right} on {resource}."
