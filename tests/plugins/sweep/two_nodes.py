"""Runs a Ray cluster of two nodes, with one CPU each, until standard input ends. Prints its address."""

import sys

from ray.cluster_utils import Cluster

from rlx_sweep.cluster import without_dashboard

if __name__ == "__main__":
    cluster = Cluster()
    try:
        with without_dashboard():
            for _ in range(2):
                cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
