# What is installed beside the program: the manual, the examples, and files for other tools.
unitdir = $(prefix)/lib/systemd/system
completiondir = $(datadir)/bash-completion/completions
annotationdir = $(pkgdatadir)/lua

dist_completion_DATA = packaging/completion/weir
dist_annotation_DATA = packaging/lua/weir.lua

EXTRA_DIST += CHANGELOG.md packaging/build-debs packaging/debian packaging/weir.1.in \
	packaging/weir@.service.in packaging/write-man-page

# For find: what running the tests and examples in a checkout leaves there.
LEFTOVERS = \( -name __pycache__ -o -name '*.state' -o -path '*examples/*/venv' \
	-o -path '*examples/bus-stops/stops.csv' -o -path '*examples/delay/surveys.jsonl' \
	-o -path '*examples/numaflow-python/roomy.jsonl' \) -prune
list_documents = (cd '$(srcdir)' && find README.md docs examples $(LEFTOVERS) -o -type f -print)
fill_folders = sed -e 's|@bindir[@]|$(bindir)|g' -e 's|@docdir[@]|$(docdir)|g' \
	-e 's|@plugindir[@]|$(plugindir)|g'

dist-hook:
	chmod -R u+w '$(distdir)'
	find '$(distdir)' $(LEFTOVERS) -exec rm -rf {} +

install-data-local: $(INSTALL_MAN_PAGE)
	$(list_documents) | while read -r file; do \
		if test -x '$(srcdir)'/"$$file"; then mode=755; else mode=644; fi; \
		$(INSTALL) -D -m $$mode '$(srcdir)'/"$$file" '$(DESTDIR)$(docdir)'/"$$file" || exit; \
	done
	$(fill_folders) '$(srcdir)/packaging/weir@.service.in' | \
		$(INSTALL_DATA) -D /dev/stdin '$(DESTDIR)$(unitdir)/weir@.service'

# The page quotes the program's --help, so a build for another machine has none.
if RUNS_HERE
INSTALL_MAN_PAGE = install-man-page
endif
.PHONY: install-man-page
install-man-page: weir$(EXEEXT)
	page=$$('$(srcdir)/packaging/write-man-page' ./weir) && printf '%s\n' "$$page" | $(fill_folders) | \
		$(INSTALL_DATA) -D /dev/stdin '$(DESTDIR)$(mandir)/man1/weir.1'

uninstall-local:
	$(list_documents) | while read -r file; do rm -f '$(DESTDIR)$(docdir)'/"$$file"; done
	rm -f '$(DESTDIR)$(unitdir)/weir@.service' '$(DESTDIR)$(mandir)/man1/weir.1'

# Puts the tarball, and the Debian packages that are built from it, in packages/.
.PHONY: package
package: dist
	'$(srcdir)/packaging/build-debs' $(distdir).tar.xz packages
