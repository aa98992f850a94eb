"""Runs a Ray cluster of two nodes, with one CPU each, until standard input ends. Prints its address."""

import sys
from unittest import mock

from ray.cluster_utils import Cluster

if __name__ == "__main__":
    cluster = Cluster()
    try:
        # Ray has no switch for its dashboard's process, which would ask three clouds where it is running.
        with mock.patch("ray._private.node.Node.start_api_server"):
            for _ in range(2):
                cluster.add_node(
                    num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=80 << 20
                )
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
