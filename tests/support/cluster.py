"""One test's own topics on a real broker, seen through plain kafka-python clients."""

import json
import time
import uuid
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.granulation.codec import decode
from tests.support.process import eventually


class Cluster:
    """A test's transaction topic and those named after it. A method's `suffix`, such as ".granules", picks one."""

    def __init__(self, servers, topic=None):
        self.servers = servers
        self.topic = topic or f"test-{uuid.uuid4().hex[:8]}"
        self.group = f"{self.topic}.granulators"
        self.options = ["--bootstrap-servers", servers, "--topic", self.topic]

    def settings(self):
        """Return the `KafkaSettings`, for a test that calls `fifg_stream.broker` itself."""
        granules, itemsets, rejected, names = (
            f"{self.topic}.{end}" for end in ("granules", "itemsets", "rejected", "names")
        )
        return KafkaSettings(
            tuple(self.servers.split(",")), (self.topic,), granules, itemsets, rejected, (names,), self.group
        )

    def admin(self):
        """Return a context manager that opens a plain admin client."""
        return closing(KafkaAdminClient(bootstrap_servers=self.servers))

    def producer(self, **config):
        """Return a context manager that opens a plain producer."""
        return closing(KafkaProducer(bootstrap_servers=self.servers, **config))

    def create(self, partitions=1, suffix="", configs=None, replicas=1, placed_on=None):
        """Create a topic. `placed_on` lists, for each partition, the brokers that hold it."""
        layout = {"num_partitions": partitions, "replication_factor": replicas, "configs": configs or {}}
        if placed_on:
            layout |= {"num_partitions": -1, "replication_factor": -1, "assignments": dict(enumerate(placed_on))}
        with self.admin() as admin:
            admin.create_topics({self.topic + suffix: layout}, wait_for_metadata=True)

    def configs(self, suffix=""):
        """Return all of a topic's settings."""
        name = self.topic + suffix
        with self.admin() as admin:
            found = admin.describe_configs([ConfigResource("topic", name)], config_filter="all")["topic"][name]
        return {key: config["value"] for key, config in found.items()}

    def configure(self, configs, suffix=""):
        """Change a topic's settings, and wait until the change shows."""
        with self.admin() as admin:
            admin.alter_configs([ConfigResource("topic", self.topic + suffix, configs)])
        eventually(lambda: configs.items() <= self.configs(suffix).items())

    def name_product(self, label, name):
        """Publish a product name as a shop's own producer would, which makes the broker create a missing topic."""
        with self.producer() as producer:
            producer.send(f"{self.topic}.names", name.encode(), label.encode()).get(30)

    def delete(self, suffix=""):
        """Delete a topic, and wait until it is gone."""
        with self.admin() as admin:
            admin.delete_topics([self.topic + suffix])
            eventually(lambda: self.topic + suffix not in admin.list_topics())

    def delete_records(self, before, suffix="", partition=0):
        """Delete the records before an offset, as retention would. -1 deletes them all."""
        with self.admin() as admin:
            admin.delete_records({TopicPartition(self.topic + suffix, partition): before})

    def move_group(self, offset):
        """Set the group's offset in the first partition, as an operator's tool would."""
        moved = {TopicPartition(self.topic, 0): OffsetAndMetadata(offset, "", -1)}
        with self.admin() as admin:
            eventually(lambda: set(admin.alter_group_offsets(self.group, moved).values()) == {errors.NoError})

    def send(self, values, suffix="", partition=0):
        """Send a record for each value. Bytes go as they are, and anything else as JSON."""
        encoded = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in values]
        with self.producer() as producer:
            for sent in [producer.send(self.topic + suffix, value, partition=partition) for value in encoded]:
                sent.get(30)

    def read(self, suffix):
        """Return the values of the committed records in a topic's first partition."""
        return [record.value for record in self.records(suffix)]

    def records(self, suffix):
        """Return the committed records in a topic's first partition."""
        tp, records = TopicPartition(self.topic + suffix, 0), []
        config = {"isolation_level": "read_committed", "allow_auto_create_topics": False, "fetch_max_wait_ms": 50}
        with closing(KafkaConsumer(bootstrap_servers=self.servers, **config)) as consumer:
            if tp.topic not in consumer.topics():
                return []
            consumer.assign([tp])
            consumer.seek(tp, 0)
            end, deadline = consumer.end_offsets([tp])[tp], time.monotonic() + 30
            while consumer.position(tp) < end:
                assert time.monotonic() < deadline
                records += consumer.poll(100).get(tp, [])
        return records

    def has_open_transaction(self, suffix, seconds=0):
        """Return whether a transaction is open in a topic's first partition, or opens there within `seconds`."""
        tp, deadline = TopicPartition(self.topic + suffix, 0), time.monotonic() + seconds
        with self.admin() as admin:
            while True:
                end, stable = (
                    admin.list_partition_offsets({tp: OffsetSpec.LATEST}, isolation)[tp].offset
                    for isolation in ("read_uncommitted", "read_committed")
                )
                if stable < end or time.monotonic() > deadline:
                    return stable < end

    def granules(self):
        """Return the committed granules."""
        return [decode(value) for value in self.read(".granules")]

    def granulated(self):
        """Return the number of baskets on the granule topic. Unlike a store, it shows a granule published twice."""
        return sum(granule.n for granule in self.granules())

    def latest_result(self):
        """Return the last result on the itemset topic, or an empty dict."""
        return json.loads((self.read(".itemsets") or [b"{}"])[-1])

    def send_and_compact(self, baskets):
        """Create a compacted topic, send the baskets keyed by ten tills, and return the records that Kafka keeps."""
        self.create(configs={"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"})
        with self.producer() as producer:
            for number, basket in enumerate(baskets):
                producer.send(self.topic, json.dumps(basket).encode(), b"till %d" % (number % 10))
            producer.flush(30)

            def is_compacted():
                producer.send(self.topic, b"[]", uuid.uuid4().bytes).get(30)  # the open segment is never compacted
                return sum(record.key.startswith(b"till") for record in self.records("")) == 10

            eventually(is_compacted)
        return self.records("")
