$(BUILD)/bin/ddp-check: MODULE_LIBS = $(LINK_LIBCOLL) -ljansson -lm
$(BUILD)/bin/ddp-check: $(LIBCOLL) $(call objects,$(wildcard libcoll/tools/check/*.c) \
    libcoll/tools/bench/pattern.c libcoll/base/value.c libcoll/base/address.c libcoll/base/locked.c \
    spank/base/network.c spank/base/text.c)
	$(link)

.PHONY: install-ddp-check
all: $(BUILD)/bin/ddp-check
install: install-ddp-check
install-ddp-check: $(BUILD)/bin/ddp-check
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $<
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" libcoll/tools/check/ddp-check.1

ASAN_TESTS += tests/tools/check-local.bats tests/tools/bench.bats

$(BUILD)/bin/coll-bench: MODULE_LIBS = $(LINK_LIBCOLL) -ljansson
$(BUILD)/bin/coll-bench: $(call objects,$(wildcard libcoll/tools/bench/*.c) libcoll/base/value.c) \
    $(LIBCOLL)
	$(link)

.PHONY: install-coll-bench
all: $(BUILD)/bin/coll-bench
install: install-coll-bench
install-coll-bench: $(BUILD)/bin/coll-bench
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $<
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" libcoll/tools/bench/coll-bench.1
