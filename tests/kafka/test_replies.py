"""Responses are decoded by code that kafka-python generates at first use."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.protocol.metadata import MetadataRequest, MetadataResponse

from logitd.sources.kafka.wire import replies

THREADS = 32


@pytest.fixture
def _frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.usefixtures("_frequent_switches")
def test_threads_may_get_their_first_response_of_a_kind_at_the_same_time():
    together = threading.Barrier(THREADS)

    def cluster_id(version):
        request = MetadataRequest(version=version)
        response = MetadataResponse(version=version, cluster_id="ours")
        response.with_header()
        after_correlation_id = memoryview(response.encode(header=True))[4:]
        together.wait()
        return replies.decode(request, after_correlation_id).cluster_id

    with ThreadPoolExecutor(THREADS) as pool:
        for version in range(2, 12):
            assert list(pool.map(cluster_id, [version] * THREADS)) == ["ours"] * THREADS
