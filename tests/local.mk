PYTEST = pytest

# A new suite goes here and in the list in tests/unit/unit.h.
check_PROGRAMS = tests/unit/run
tests_unit_run_CPPFLAGS = $(core_libcore_la_CPPFLAGS) $(CUNIT_CFLAGS) \
	-DBUILT_PLUGINS='"$(abs_builddir)/plugins/.libs"'
tests_unit_run_LDADD = core/libcluster.la core/libreconcile.la core/libtable.la core/libcore.la \
	$(CUNIT_LIBS)
tests_unit_run_SOURCES = \
	tests/unit/unit.c tests/unit/unit.h \
	tests/unit/clock.c \
	tests/unit/cluster.c \
	tests/unit/field.c \
	tests/unit/json.c \
	tests/unit/labels.c \
	tests/unit/mapping.c \
	tests/unit/memory.c \
	tests/unit/number.c \
	tests/unit/pack.c \
	tests/unit/queue.c \
	tests/unit/reconcile.c \
	tests/unit/table.c \
	tests/unit/text.c \
	tests/unit/time.c

RUN_PYTEST = WEIR='$(abs_builddir)/weir' CC='$(CC)' PYTHONDONTWRITEBYTECODE=1 \
	$(PYTEST) -q $(PYTEST_FLAGS)

# make check PYTEST_FLAGS="-k csv" runs fewer of the system tests.
check-local: $(check_PROGRAMS)
	tests/unit/run
	$(RUN_PYTEST) '$(srcdir)/tests/system'

# make interop NAME=kafka tests against that server alone.
.PHONY: interop
interop: all
	$(RUN_PYTEST) '$(srcdir)/tests/interop/$(NAME)'

# SOAK_MINUTES=5 shortens it.
.PHONY: soak
soak: all
	$(RUN_PYTEST) -s '$(srcdir)/tests/soak'

EXTRA_DIST += docs examples quickstart.sh scripts setup.cfg tests/bench tests/conftest.py \
	tests/fixtures tests/fuzz tests/install tests/interop tests/soak tests/system
