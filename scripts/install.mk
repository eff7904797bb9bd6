# Installing, and the source tarball. The folders reach the script as environment, so they may hold any character.
export DESTDIR PREFIX LIBDIR

install: $(PRODUCTS) ## install under PREFIX (/usr/local); it also takes DESTDIR and LIBDIR
	scripts/install.sh install $(BUILD) $(VERSION) $(SONAME)
	$(if $(FETCHED_NVRTC),@echo 'NVRTC is not installed with kiln. To use the fetched one: export KILN_NVRTC=$(abspath $(DEPS)/lib/$(notdir $(FETCHED_NVRTC)))')

uninstall: ## remove what `make install` put there
	scripts/install.sh uninstall $(BUILD) $(VERSION) $(SONAME)

DISTRIBUTED := Makefile README.md pyproject.toml .ci .clang-format .clang-tidy .gitignore \
	bench docs include kernels_src packaging ptx samples scripts src tests

dist: ## write build/kiln-VERSION.tar.gz
	mkdir -p $(BUILD)
	tar --exclude=__pycache__ --sort=name --owner=0 --group=0 --numeric-owner --transform 's,^,kiln-$(VERSION)/,' \
		-czf $(BUILD)/kiln-$(VERSION).tar.gz.draft $(DISTRIBUTED)
	mv $(BUILD)/kiln-$(VERSION).tar.gz.draft $(BUILD)/kiln-$(VERSION).tar.gz
