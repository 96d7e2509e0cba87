#!/usr/bin/env bash
# Builds an archive for each target, a .deb for each Linux one, and their checksums. It needs GNU tar and dpkg-deb.
#
#   [DIST=dist] [VERSION=1.2.3] packaging/dist.sh [OS/ARCH...]
set -euo pipefail
umask 022
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
cd "$root"
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# Files take the time of the last commit, so that building it again gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
  echo "0.0.0+$(date -ud "@$SOURCE_DATE_EPOCH" +%Y%m%d%H%M%S).$(git describe --always --dirty=.dirty --exclude '*')")}
version=${version#v}
if [[ ! $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]]; then
  echo "the version must look like 1.2.3, not $version" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
made=()

archive() {
  local name=$1
  cp -R README.md CHANGELOG.md docs internal/cli/completions "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX --mtime="@$SOURCE_DATE_EPOCH" -c "$name" |
    gzip -n >"$dist/$name.tar.gz"
  made+=("$name.tar.gz")
}

deb() {
  local from=$work/$1 arch=$2 to=$work/deb
  # To dpkg, 1.0.0-rc1 is later than 1.0.0 and 1.0.0~rc1 is earlier.
  local number=${version/-rc/\~rc}
  put() { install -D -m "$1" "$2" "$to/$3"; }
  put 755 "$from/basalt" usr/bin/basalt
  put 644 packaging/deb/basalt.service lib/systemd/system/basalt.service
  put 644 packaging/deb/sysusers.conf usr/lib/sysusers.d/basalt.conf
  put 600 packaging/deb/default etc/default/basalt
  put 644 "$from/completions/basalt.bash" usr/share/bash-completion/completions/basalt
  put 644 "$from/completions/basalt.zsh" usr/share/zsh/vendor-completions/_basalt
  put 644 "$from/completions/basalt.fish" usr/share/fish/vendor_completions.d/basalt.fish
  put 644 LICENSE usr/share/doc/basalt/copyright
  cp -R "$from"/{README.md,CHANGELOG.md,LICENSE,THIRD_PARTY_LICENSES,docs} "$to/usr/share/doc/basalt"
  for script in postinst prerm postrm; do put 755 "packaging/deb/$script" "DEBIAN/$script"; done
  echo /etc/default/basalt >"$to/DEBIAN/conffiles"
  sed "s/@VERSION@/$number/; s/@ARCH@/$arch/; s/@SIZE@/$(du -sk --apparent-size "$to" | cut -f1)/" packaging/deb/control >"$to/DEBIAN/control"
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$to" "$dist/basalt_${version}_$arch.deb" >/dev/null
  made+=("basalt_${version}_$arch.deb")
}

for target; do
  name=basalt_${version}_${target/\//_}
  packaging/stage.sh "$target" "$version" "$work/$name"
  archive "$name"
  if [[ $target == linux/* ]]; then deb "$name" "${target#*/}"; fi
  rm -rf "${work:?}"/*
done
cd "$dist"
sha256sum "${made[@]}" | tee SHA256SUMS
