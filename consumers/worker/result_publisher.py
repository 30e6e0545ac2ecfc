"""Publishing a worker's results to the itemset topic."""

from contextlib import ExitStack

from fifg_stream.broker.publisher import Publisher, open_publisher
from fifg_stream.broker.settings import KafkaSettings
from fifg_stream.consumers.worker.mining_process import RoundResult
from fifg_stream.errors import FifgError

_RESULT_KEY = "itemsets"  # one key, and one more for each segment, so that compaction keeps the latest results


class ResultPublisher:
    """A publisher of results that starts a new producer after any error.

    A producer that has had one record refused fails on all later ones too.
    """

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._stack = ExitStack()
        self._publisher: Publisher | None = None

    def publish(self, result: RoundResult) -> None:
        """Publish a round's records, and wait until the broker has acknowledged them."""
        if self._publisher is None:
            self._publisher = self._stack.enter_context(open_publisher(self._kafka, self._kafka.itemset_topic))
        try:
            for segment, record in result.records.items():
                key = _RESULT_KEY if segment is None else f"{_RESULT_KEY}/{segment}"
                self._publisher.send(record.encode(), 0, key=key.encode())
            self._publisher.flush()
        except FifgError:
            self.close()
            raise

    def close(self) -> None:
        """Close the producer. The next `publish` opens a new one."""
        self._publisher = None
        self._stack.close()
