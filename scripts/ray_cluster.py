"""A Ray cluster of several nodes on loopback, to try launcher=ray and to test it. It ends with its input, or Ctrl-C.

    python scripts/ray_cluster.py [--nodes 2] [--cpus 1] [--gpus 0]

It prints one line of JSON: the address, the variables that a client needs, and each node's id and process. The first
node is the head. A line of input that says `add` adds a node. The GPUs are names only, for jobs to ask for.
"""

import argparse
import json
import os
import secrets
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from hillstep.launchers.cluster import secluded


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("--nodes", 2), ("--cpus", 1), ("--gpus", 0)):
        parser.add_argument(name, type=int, default=default)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hs-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        client = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": folder}
        os.environ.update(secluded(Path(folder)) | client | {"TMPDIR": folder})
        os.chdir(folder)
        from ray.cluster_utils import Cluster

        cluster, nodes = Cluster(), []
        size = {"num_cpus": args.cpus, "num_gpus": args.gpus, "object_store_memory": 200 << 20}
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 4}

        def add(**options: object) -> None:
            node = cluster.add_node(**size, node_ip_address="127.0.0.1", **options)
            raylet = node.all_processes["raylet"][0].process
            threading.Thread(target=raylet.wait, daemon=True).start()  # its workers take a zombie for alive
            nodes.append({"id": node.node_id, "pid": raylet.pid})

        def report() -> None:
            print(json.dumps({"address": cluster.address, "env": client, "nodes": nodes}), flush=True)

        try:
            add(include_dashboard=False, no_monitor=True, _system_config=quick)
            for _ in range(args.nodes - 1):
                add()
            report()
            with suppress(KeyboardInterrupt):
                for line in sys.stdin:
                    if line.strip() == "add":
                        add(wait=False)
                        report()
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()
