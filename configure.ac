AC_PREREQ([2.69])
AC_INIT([weir], [0.1.0])
AC_CONFIG_SRCDIR([sdk/weir.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects no-dist-gzip dist-xz tar-ustar -Wall])
AM_SILENT_RULES([yes])

# Autoconf tidies up with "rm -f core ...", which complains about the folder of that name.
rm() {
  if test "$1 $2" = "-f core"; then shift 2; set -- -f "$[]@"; fi
  command rm "$[]@"
}

: "${CFLAGS=-O2 -g}"
: "${AR_FLAGS=cr}"
AC_PROG_CC
AM_PROG_AR
LT_INIT([dlopen disable-static])

AC_SEARCH_LIBS([dlopen], [dl], [], [AC_MSG_ERROR([weir needs dlopen])])
PKG_CHECK_MODULES([CONFIG], [libconfig >= 1.5])
PKG_CHECK_MODULES([CURL], [libcurl >= 7.87])
PKG_CHECK_MODULES([UV], [libuv >= 1.40])
PKG_CHECK_MODULES([XXHASH], [libxxhash >= 0.8])
PKG_CHECK_MODULES([ZLIB], [zlib])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4])
PKG_CHECK_MODULES([LUA], [lua5.4], [],
  [PKG_CHECK_MODULES([LUA], [lua-5.4], [], [PKG_CHECK_MODULES([LUA], [lua >= 5.4 lua < 5.5])])])
PKG_CHECK_MODULES([CUNIT], [cunit], [], [AC_MSG_WARN([without CUnit, "make check" will not build])])

# WEIR_OPTIONAL(NAME, PACKAGES, PLUGINS): a library without which only those plugins are left out.
AC_DEFUN([WEIR_OPTIONAL], [
  PKG_CHECK_MODULES([$1], [$2], [have_$1=yes],
    [have_$1=no; AC_MSG_WARN([without $2, $3 will not be built])])
  AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])])
WEIR_OPTIONAL([KAFKA], [rdkafka >= 2.0], [kafka])
WEIR_OPTIONAL([NATS], [libnats >= 3.4], [nats and cluster mode])
WEIR_OPTIONAL([MQTT], [libmosquitto >= 2.0], [mqtt])
WEIR_OPTIONAL([MICROHTTPD], [libmicrohttpd >= 0.9.75 gnutls >= 3.6], [the http source and the web page])
WEIR_OPTIONAL([SQLITE], [sqlite3 >= 3.35], [sqlite])
WEIR_OPTIONAL([POSTGRES], [libpq >= 12], [postgres])
WEIR_OPTIONAL([PROTOBUF], [libprotobuf-c >= 1.3], [gtfs_realtime and numaflow])
WEIR_OPTIONAL([NGHTTP2], [libnghttp2], [numaflow])
AC_PATH_PROG([PROTOC_C], [protoc-c])
AM_CONDITIONAL([HAVE_PROTOC], [test "$have_PROTOBUF" = yes && test -n "$PROTOC_C"])

AM_CONDITIONAL([RUNS_HERE], [test "$cross_compiling" != yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat-security"
# A callback takes what its signature gives it, and a table's last members are often left zero.
WARNINGS="$WARNINGS -Wno-unused-parameter -Wno-missing-field-initializers"
AS_IF([test "x$enable_werror" = xyes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

AC_SUBST([plugindir], ['${libdir}/weir'])
AC_CONFIG_FILES([Makefile weir-uninstalled.pc:sdk/weir-uninstalled.pc.in])
AC_OUTPUT
