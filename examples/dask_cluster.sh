#!/bin/sh
# Search an archive on a Dask cluster. Here all of it runs on this machine; on a real one, start
# the scheduler on a trusted network and `dask worker` on each host that sees the archive.
# Usage: dask_cluster.sh ARCHIVE OUTPUT.gpkg
set -eu
scheduler=tcp://127.0.0.1:8786

dask scheduler --host 127.0.0.1 --port 8786 --dashboard-address 127.0.0.1:0 --no-dashboard &
scheduler_pid=$!
dask worker $scheduler --host 127.0.0.1 --nworkers 2 --nthreads 1 --memory-limit 2GB \
    --dashboard-address 127.0.0.1:0 --no-dashboard &
workers_pid=$!
trap 'kill $workers_pid; wait $workers_pid || :; kill $scheduler_pid' EXIT

sardet detect "$1" -o "$2" --append --scheduler $scheduler
