include_HEADERS = sdk/weir.h
pkginclude_HEADERS = sdk/weir/api.h sdk/weir/option.h sdk/weir/plugin.h sdk/weir/record.h \
	sdk/weir/stage.h sdk/weir/state.h sdk/weir/stream.h sdk/weir/value.h sdk/weir/geo.h \
	sdk/weir/call.h sdk/weir/http.h sdk/weir/table.h sdk/weir/vector.h

# Paths are relative to each other, so that an installed tree works wherever it is put.
pkgconfigdir = $(libdir)/pkgconfig
relative_path = realpath --canonicalize-missing --no-symlinks --relative-to

pkgconfig_DATA = sdk/weir.pc
sdk/weir.pc: sdk/weir.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) sdk && sed -e 's|@VERSION[@]|$(VERSION)|' \
		-e "s|@INCLUDEDIR[@]|$$($(relative_path) '$(pkgconfigdir)' '$(includedir)')|" \
		-e "s|@PLUGINDIR[@]|$$($(relative_path) '$(pkgconfigdir)' '$(plugindir)')|" \
		'$(srcdir)/sdk/weir.pc.in' >$@

TEMPLATES = \
	sdk/templates/any/format/NAME.test \
	sdk/templates/any/format/doors.txt \
	sdk/templates/any/format/pipeline.conf \
	sdk/templates/any/reducer/NAME.test \
	sdk/templates/any/reducer/pipeline.conf \
	sdk/templates/any/sink/NAME.test \
	sdk/templates/any/source/NAME.test \
	sdk/templates/any/source/pipeline.conf \
	sdk/templates/any/transform/NAME.test \
	sdk/templates/any/transform/pipeline.conf \
	sdk/templates/any/trigger/NAME.test \
	sdk/templates/any/trigger/pipeline.conf \
	sdk/templates/c/Makefile \
	sdk/templates/c/format/NAME.c \
	sdk/templates/c/reducer/NAME.c \
	sdk/templates/c/sink/NAME.c \
	sdk/templates/c/sink/pipeline.conf \
	sdk/templates/c/source/NAME.c \
	sdk/templates/c/transform/NAME.c \
	sdk/templates/c/trigger/NAME.c \
	sdk/templates/lua/format/NAME.lua \
	sdk/templates/lua/reducer/NAME.lua \
	sdk/templates/lua/sink/NAME.lua \
	sdk/templates/lua/sink/pipeline.conf \
	sdk/templates/lua/source/NAME.lua \
	sdk/templates/lua/transform/NAME.lua \
	sdk/templates/lua/trigger/NAME.lua

sdk/template_files.c: scripts/embed-files $(TEMPLATES) Makefile
	$(AM_V_GEN)$(MKDIR_P) sdk && '$(srcdir)/scripts/embed-files' template_files '$(srcdir)' \
		sdk/templates $(TEMPLATES) >$@.tmp && mv $@.tmp $@

noinst_LTLIBRARIES += core/libnew.la
core_libnew_la_SOURCES = core/cli/new.c core/cli/new.h core/base/embedded.h
nodist_core_libnew_la_SOURCES = sdk/template_files.c
core_libnew_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/core \
	-DPKGCONFIG_FROM_BIN="\"$$($(relative_path) '$(bindir)' '$(pkgconfigdir)')\""

EXTRA_DIST += sdk/weir.pc.in $(TEMPLATES)
CLEANFILES += sdk/template_files.c sdk/weir.pc

# The installed program makes a plugin, which builds against the installed SDK and then runs.
installcheck-local:
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cd "$$folder" && \
	'$(DESTDIR)$(bindir)/weir' new transform scale --c && $(MAKE) -C scale && \
	'$(DESTDIR)$(bindir)/weir' run scale/pipeline.conf | grep -F '{"n":3,"distance":4500}'
