#!/usr/bin/env bash
# Writes cmd/basalt/default.pgo, the CPU profile that guides the compiler, from loads and queries of every kind.
# Its seed is not the one that results are taken with.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BASALT_DEBUG_ADDR=127.0.0.1:${PORT:-16060}
go build -C .. -trimpath -pgo=off -o "$work/basalt" ./cmd/basalt
CGO_ENABLED=1 go build -o "$work/bench" .

# A suite starts several servers, so the profile is taken a second at a time.
taken=0
profile() {
	"$work/bench" "$@" --engines basalt --seed 13 --basalt "$work/basalt" --dir "$work/data" >/dev/null &
	while kill -0 $! 2>/dev/null; do
		curl -sf -o "$work/$((++taken)).prof" "http://$BASALT_DEBUG_ADDR/debug/pprof/profile?seconds=1" || sleep 0.05
	done
	wait $!
	rm -rf "$work/data"
}
profile events --docs 500000 --also wire --clients 4
profile weblog --docs 1000000
profile nested --docs 500000
profile star --docs 2000000
profile tpch --scale 0.2
profile upserts --docs 200000 --duration 4s
go tool pprof -proto $(find "$work" -name '*.prof' -size +0) >../cmd/basalt/default.pgo
