"""One test's own topics on a real broker, seen through plain kafka-python clients."""

import json
import time
import uuid
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, OffsetSpec, TopicPartition, errors

from fifg_stream.granulation.codec import decode
from tests.support.process import eventually


class Cluster:
    def __init__(self, servers, topic=None):
        self.servers = servers
        self.topic = topic or f"test-{uuid.uuid4().hex[:8]}"
        self.group = f"{self.topic}.granulators"
        self.options = ["--bootstrap-servers", servers, "--topic", self.topic]

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.servers))

    def producer(self, **config):
        return closing(KafkaProducer(bootstrap_servers=self.servers, **config))

    def create(self, partitions=1, suffix="", configs=None):
        layout = {"num_partitions": partitions, "configs": configs or {}}
        with self.admin() as admin:
            admin.create_topics({self.topic + suffix: layout}, wait_for_metadata=True)

    def delete(self, suffix=""):
        with self.admin() as admin:
            admin.delete_topics([self.topic + suffix])
            eventually(lambda: self.topic + suffix not in admin.list_topics())

    def delete_records(self, before, suffix="", partition=0):
        """As retention would. -1 is all of them."""
        with self.admin() as admin:
            admin.delete_records({TopicPartition(self.topic + suffix, partition): before})

    def move_group(self, offset):
        """As an operator's tool would."""
        moved = {TopicPartition(self.topic, 0): OffsetAndMetadata(offset, "", -1)}
        with self.admin() as admin:
            eventually(lambda: set(admin.alter_group_offsets(self.group, moved).values()) == {errors.NoError})

    def send(self, values, suffix="", partition=0):
        """Bytes go as they are, and anything else as JSON."""
        encoded = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in values]
        with self.producer() as producer:
            for sent in [producer.send(self.topic + suffix, value, partition=partition) for value in encoded]:
                sent.get(30)

    def read(self, suffix):
        return [record.value for record in self.records(suffix)]

    def records(self, suffix):
        """Every committed record now in the topic's first partition."""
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

    def wait_for_open_transaction(self, seconds):
        """One that has written to the granule topic. Gives up without a word."""
        tp, deadline = TopicPartition(f"{self.topic}.granules", 0), time.monotonic() + seconds
        with self.admin() as admin, suppress(errors.KafkaError):
            while time.monotonic() < deadline:
                end, stable = (
                    admin.list_partition_offsets({tp: OffsetSpec.LATEST}, isolation)[tp].offset
                    for isolation in ("read_uncommitted", "read_committed")
                )
                if stable < end:
                    return

    def granules(self):
        return [decode(value) for value in self.read(".granules")]

    def granulated(self):
        """Counted from the topic, where nothing would hide a granule that was published twice."""
        return sum(granule.n for granule in self.granules())

    def latest_result(self):
        return json.loads((self.read(".itemsets") or [b"{}"])[-1])
