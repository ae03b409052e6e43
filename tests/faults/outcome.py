"""What a run left in Kafka and Redis, and how that differs from another run's."""

from collections import Counter

import msgspec

from spallwatch.agents.chain import AGENTS
from spallwatch.schemas import codec
from spallwatch.schemas.stages import TOPICS
from spallwatch.store.checkpoints import Checkpoints
from spallwatch.store.fleet import Fleet
from spallwatch.store.kafka import Reader


class Outcome:
    """`parts` maps each topic, each agent's state and the fleet view to {id: value}."""

    def __init__(self, settings):
        self.parts, self.problems, self.duplicates = {}, [], 0
        for agent in AGENTS:
            self.parts[agent.sink] = self._topic(settings, agent.sink)
            self.parts[f"{agent.name} state"] = _states(settings, agent)
        self.parts["fleet view"] = codec.as_builtins(Fleet(settings).rows())
        # Ticks move the offsets that make a dead letter's id, so compare what each one holds.
        letters = map(codec.decode, self._topic(settings, "dead-letters").values())
        self.parts["dead-letters"] = Counter((x.key, x.value, x.cause) for x in letters)
        alerts = map(codec.decode, self.parts["alerts"].values())
        raised = Counter(alert.case for alert in alerts if alert.event == "raised")
        self.problems += [
            f"case {case} was raised {n} times" for case, n in raised.items() if n > 1
        ]

    def _topic(self, settings, topic):
        values, numbers = {}, Counter()
        with Reader(settings, topic) as reader:
            for message in reader.to_end():
                record = codec.as_builtins(codec.decode(message.value))
                head = record.get("head", record)
                if (id_ := head["id"]) in values:
                    self.duplicates += 1
                    if values[id_] != message.value:
                        change = _change(values[id_], message.value, topic)
                        self.problems.append(f"{topic}: id {id_} has two values: {change}")
                    continue
                values[id_] = message.value
                if "number" in head:
                    if head["number"] < numbers[head["asset"]]:
                        self.problems.append(f"{topic}: {head['asset']} is out of order at {id_}")
                    numbers[head["asset"]] = head["number"]
        return values

    def differences(self, undisturbed):
        found = self.problems[:5]
        for name, expected in undisturbed.parts.items():
            actual = self.parts[name]
            missing, extra = expected.keys() - actual.keys(), actual.keys() - expected.keys()
            changed = [id_ for id_ in expected if id_ in actual and actual[id_] != expected[id_]]
            if missing or extra or changed:
                line = f"{name}: {len(missing)} missing, {len(extra)} extra, {len(changed)} changed"
                for id_ in changed[:1]:
                    line += f", first {id_!s:.40}: {_change(expected[id_], actual[id_], name)}"
                found.append(line)
        return found


def _states(settings, agent):
    checkpoints, states = Checkpoints(settings, agent.name), {}
    for partition in range(settings.partitions):
        for asset, slot in checkpoints.load(partition).slots.items():
            state = slot.state
            if state and agent.name == "denoise":  # Arrival times differ by run.
                admission = agent.unpack(state)
                state = agent.pack(msgspec.structs.replace(admission, heard=None))
            if state:  # The order of a map's keys means nothing.
                state = msgspec.msgpack.encode(msgspec.msgpack.decode(state), order="sorted")
            states[asset, partition] = {"number": slot.number, "state": state}
    return states


def _change(expected, actual, name):
    """The first field in which two values differ."""
    if name in TOPICS and isinstance(expected, bytes):
        expected, actual = codec.as_builtins([codec.decode(expected), codec.decode(actual)])
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected:
            if expected[key] != actual.get(key):
                return f"{key}: {_change(expected[key], actual.get(key), None)}"
    return f"{expected!r:.80} became {actual!r:.80}"
