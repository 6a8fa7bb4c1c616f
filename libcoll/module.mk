# PMIX=no builds the library without the PMIx wireup.
PMIX ?= yes
SONAME := libcoll.so.0

COLL_SOURCES := $(wildcard libcoll/*/*.c)
COLL_PACKAGES := ucx nettle
ifeq ($(PMIX),no)
COLL_SOURCES := $(filter-out libcoll/wireup/pmix.c,$(COLL_SOURCES))
else
COLL_PACKAGES += pmix
COLL_DEFINES := -DCOLL_WITH_PMIX
endif
COLL_OBJECTS := $(call objects,$(COLL_SOURCES))
COLL_CFLAGS = $(COLL_DEFINES) $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(COLL_PACKAGES)))
COLL_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(COLL_PACKAGES)) -lm
LINT_CFLAGS += $(COLL_CFLAGS)

# Nothing interposes the inner functions, which lets the compiler inline them.
$(COLL_OBJECTS): MODULE_CFLAGS += $(COLL_CFLAGS) -fno-semantic-interposition

# nodelete: UCX and fork keep pointers to handlers in the library.
$(LIBCOLL).$(VERSION): MODULE_LIBS = -shared -Wl,-soname,$(SONAME),-z,nodelete \
    -Wl,--version-script=libcoll/libcoll.map $(COLL_LIBS)
$(LIBCOLL).$(VERSION): $(COLL_OBJECTS) libcoll/libcoll.map
	$(link)

$(LIBCOLL): $(LIBCOLL).$(VERSION)
	ln -sf $(<F) $(@D)/$(SONAME)
	ln -sf $(SONAME) $@

# For tests of inner parts.
COLL_ARCHIVE := $(BUILD)/obj/libcoll.a
$(COLL_ARCHIVE): $(COLL_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

# Outside the system's folders, programs built with coll.pc need a run path to find the library.
COLL_PC_RPATH = $(if $(filter /usr,$(PREFIX)),, -Wl,-rpath,$${libdir})

.PHONY: library install-library
all: library
library: $(LIBCOLL)
install: install-library
install-library: $(LIBCOLL)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(LIBCOLL).$(VERSION)
	cp -P $(LIBCOLL) $(BUILD)/lib/$(SONAME) "$(DESTDIR)$(LIBDIR)"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" libcoll/include/coll.h
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@VERSION@|$(VERSION)|' \
	    -e 's|@RPATH@|$(COLL_PC_RPATH)|' libcoll/coll.pc.in | \
	    install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/coll.pc"

$(BUILD)/tests/value_test: $(call objects,libcoll/base/value.c)
