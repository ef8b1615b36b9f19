#!/bin/sh
# Run in the empty data folder of a stopped Redis, with a backup (an RDB file) on standard input.
# With appendonly on, Redis ignores dump.rdb, so the backup becomes the append-only file's base.
set -eu

if [ -e appendonlydir ]; then
    echo "This folder holds a Redis's data already. Restore into an empty one." >&2
    exit 1
fi

umask 077
trap 'rm -f restoring.rdb' EXIT
cat > restoring.rdb
redis-check-rdb restoring.rdb

mkdir appendonlydir
mv restoring.rdb appendonlydir/appendonly.aof.1.base.rdb
echo "file appendonly.aof.1.base.rdb seq 1 type b" > appendonlydir/appendonly.aof.manifest
echo "Restored. Start Redis on this folder."
