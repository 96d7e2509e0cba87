#!/bin/sh
# Fetches the clients into a folder, unless they are there. psql, java and node come from the system.
set -e
mkdir -p "$1"
cd "$1"
[ -x py/bin/python ] || micromamba create -y -q -p "$PWD/py" --override-channels -c conda-forge psycopg sqlalchemy pandas
[ -d jdbc ] || { apt-get download libpostgresql-jdbc-java && dpkg-deb -x libpostgresql-jdbc-java_*.deb jdbc; }
[ -d node/node_modules/pg ] || npm install --prefix node --no-package-lock --ignore-scripts --no-audit --no-fund pg
command -v psql java node >/dev/null
