"""One test's own topics on a real broker, seen through plain kafka-python clients."""

import json
import time
import uuid
from contextlib import closing

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from fifg_stream.granulation.codec import decode


class Cluster:
    def __init__(self, servers):
        self.servers = servers
        self.topic = f"test-{uuid.uuid4().hex[:8]}"
        self.options = ["--bootstrap-servers", servers, "--topic", self.topic]

    def admin(self):
        return closing(KafkaAdminClient(bootstrap_servers=self.servers))

    def producer(self, **config):
        return closing(KafkaProducer(bootstrap_servers=self.servers, **config))

    def create(self, partitions=1):
        with self.admin() as admin:
            admin.create_topics({self.topic: {"num_partitions": partitions}}, wait_for_metadata=True)

    def send(self, values, suffix=""):
        """Bytes go as they are, and anything else as JSON."""
        encoded = [value if isinstance(value, bytes) else json.dumps(value).encode() for value in values]
        with self.producer() as producer:
            for sent in [producer.send(self.topic + suffix, value, partition=0) for value in encoded]:
                sent.get(30)

    def read(self, suffix):
        """Every committed value now in the topic's first partition."""
        tp, values = TopicPartition(self.topic + suffix, 0), []
        config = {"isolation_level": "read_committed", "allow_auto_create_topics": False, "fetch_max_wait_ms": 50}
        with closing(KafkaConsumer(bootstrap_servers=self.servers, **config)) as consumer:
            if tp.topic not in consumer.topics():
                return []
            consumer.assign([tp])
            consumer.seek(tp, 0)
            end, deadline = consumer.end_offsets([tp])[tp], time.monotonic() + 30
            while consumer.position(tp) < end:
                assert time.monotonic() < deadline
                values += [record.value for record in consumer.poll(100).get(tp, [])]
        return values

    def granules(self):
        return [decode(value) for value in self.read(".granules")]

    def latest_result(self):
        return json.loads((self.read(".itemsets") or [b"{}"])[-1])
