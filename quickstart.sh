#!/bin/sh
# Installs what is missing (on Debian and Ubuntu) and builds weir in build/. Then:
#
#   ./quickstart.sh        runs examples/bus-stops
#   ./quickstart.sh test   runs the tests
set -eu
cd "$(dirname "$0")"

build_packages="build-essential autoconf automake libtool pkg-config tzdata libconfig-dev
    libcunit1-dev libcurl4-openssl-dev liblua5.4-dev libuv1-dev libxxhash-dev libzstd-dev zlib1g-dev"
test_packages="openssl zstd"
command -v pytest >/dev/null || test_packages="$test_packages python3-pytest"

case "$*" in
"") packages=$build_packages ;;
test) packages="$build_packages $test_packages" ;;
*)
    echo "usage: $0 [test]" >&2
    exit 2
    ;;
esac

# shellcheck disable=SC2086 # one argument for each package
scripts/install-packages $packages

[ -x configure ] || ./autogen.sh
mkdir -p build
[ -f build/Makefile ] || (cd build && ../configure --quiet)
make -C build --no-print-directory -j"$(nproc)"

if [ "$*" = test ]; then
    exec make -C build --no-print-directory -j"$(nproc)" check
fi
echo
echo "\$ build/weir run examples/bus-stops/pipeline.conf"
build/weir run examples/bus-stops/pipeline.conf
echo
echo "\$ cat examples/bus-stops/stops.csv"
cat examples/bus-stops/stops.csv
