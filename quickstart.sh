#!/bin/sh
# Installs what is missing (on Debian and Ubuntu) and builds weir in build/. Then:
#
#   ./quickstart.sh                  runs examples/bus-stops
#   ./quickstart.sh test             runs the tests
#   ./quickstart.sh interop [NAME]   tests the connectors, or one of them, against real servers
#   ./quickstart.sh package          puts the release tarball and Debian packages in build/packages
set -eu
cd "$(dirname "$0")"

usage() {
    echo "usage: $0 [test | interop [NAME] | package]" >&2
    exit 2
}

packages="build-essential autoconf automake libtool pkg-config tzdata libconfig-dev libcunit1-dev
    libcurl4-openssl-dev liblua5.4-dev libuv1-dev libxxhash-dev libzstd-dev zlib1g-dev
    libgnutls28-dev libmicrohttpd-dev libmosquitto-dev libnats-dev libnghttp2-dev libpq-dev
    libprotobuf-c-dev librdkafka-dev libsqlite3-dev protobuf-c-compiler"
test_packages="openssl zstd"
command -v pytest >/dev/null || test_packages="$test_packages python3-pytest"

case "$#:${1-}" in
0:) ;;
1:test) packages="$packages $test_packages" ;;
1:package) packages="$packages debhelper xz-utils" ;;
[12]:interop)
    [ $# -eq 1 ] || [ -f "tests/interop/$2/packages" ] || usage
    # shellcheck disable=SC2086 # with no name, the pattern is for every folder
    packages="$packages $test_packages $(cat tests/interop/${2-*}/packages)"
    ;;
*) usage ;;
esac

# shellcheck disable=SC2086 # one argument for each package
scripts/install-packages $packages

[ -x configure ] || ./autogen.sh
mkdir -p build
[ -f build/Makefile ] || (cd build && ../configure --quiet)
if [ "${1-}" = package ]; then
    make -C build --no-print-directory package
    exec ls build/packages/*.*
fi
make -C build --no-print-directory -j"$(nproc)"

case "${1-}" in
test) exec make -C build --no-print-directory -j"$(nproc)" check ;;
interop) exec make -C build --no-print-directory interop NAME="${2-}" ;;
esac
echo
echo "\$ build/weir run examples/bus-stops/pipeline.conf"
build/weir run examples/bus-stops/pipeline.conf
echo
echo "\$ cat examples/bus-stops/stops.csv"
cat examples/bus-stops/stops.csv
