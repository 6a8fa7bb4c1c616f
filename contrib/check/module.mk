$(BUILD)/bin/ddp-check: MODULE_LIBS = $(LINK_LIBCOLL) -ljansson -lm
$(BUILD)/bin/ddp-check: $(LIBCOLL) $(call objects,$(wildcard contrib/check/*.c) \
    contrib/bench/pattern.c spank/base/network.c spank/base/text.c)
	$(link)

.PHONY: install-ddp-check
all: $(BUILD)/bin/ddp-check
install: install-ddp-check
install-ddp-check: $(BUILD)/bin/ddp-check
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $<
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" contrib/check/ddp-check.1

ASAN_TESTS += tests/tools/check-local.bats tests/tools/bench.bats
