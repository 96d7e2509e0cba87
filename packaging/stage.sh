#!/usr/bin/env bash
# Builds Basalt for one target into a folder, beside the licences that must go with it.
#
#   packaging/stage.sh OS/ARCH VERSION DIR
set -euo pipefail
target=${1:?usage: stage.sh OS/ARCH VERSION DIR} version=$2
mkdir -p "$3"
out=$(cd "$3" && pwd)
cd "$(dirname "$0")/.."
export GOOS=${target%/*} GOARCH=${target#*/} CGO_ENABLED=0 LC_ALL=C
flags=(-trimpath -tags=disable_grpc_modules)

go build "${flags[@]}" -ldflags="-s -w -X $(go list -m)/internal/cli.version=$version" -o "$out/basalt" ./cmd/basalt
cp LICENSE "$out"

heading() { printf '\n\n======== %s\n\n' "$*"; }

# Prints each folder that may hold a licence of linked code: a package's own, and those above it in its module.
folders() {
  go list "${flags[@]}" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/basalt |
    while IFS='|' read -r module root dir; do
      while echo "$module|$root|$dir" && [[ $dir != "$root" ]]; do dir=${dir%/*}; done
    done | sort -u
}

{
  echo 'Basalt includes the following software, under these terms.'
  heading "Go $(go env GOVERSION)"
  # Debian's Go keeps its licence apart.
  cat "$(go env GOROOT)/LICENSE" 2>/dev/null || cat "$(go list -m -f '{{.Dir}}' golang.org/x/sys)/LICENSE"
  shopt -s nullglob nocaseglob
  folders | while IFS='|' read -r module root dir; do
    found=
    for file in "$dir"/{licen[cs]e,unlicense,copying,copyright,notice,patents}*; do
      if [[ -f $file && $file != *.go ]]; then
        heading "$module ${file#"$root"/}"
        cat "$file"
        found=yes
      fi
    done
    if [[ $dir == "$root" && -z $found ]]; then
      echo "$module has no licence file" >&2
      exit 1
    fi
  done
  heading 'The web console'
  cat internal/api/console/dist/licenses.txt
} >"$out/THIRD_PARTY_LICENSES"
