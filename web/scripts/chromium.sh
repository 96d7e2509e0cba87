#!/bin/sh
# Prints the path of a Chromium, or fails. As root, installs Debian's if there is none.
find_one() { command -v chromium-headless-shell || command -v chromium || command -v chromium-browser || command -v google-chrome; }

find_one && exit
[ "$(id -u)" = 0 ] || exit
export DEBIAN_FRONTEND=noninteractive
{ apt-get update -qq && apt-get install -qq --no-install-recommends chromium-headless-shell fonts-dejavu-core; } >/dev/null
find_one
