# Each part describes itself in a module.mk. The build tree mirrors an installed one.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILD ?= build
CFLAGS ?= -O2 -g

version_part = $(shell sed -n 's/^.define COLL_VERSION_$(1) //p' libcoll/include/coll.h)
VERSION := $(call version_part,MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
BASE_CFLAGS := -std=c11 -D_GNU_SOURCE -pthread -fPIC -I. -Ilibcoll/include \
    -DDDP_VERSION='"$(VERSION)"' $(WARNINGS) $(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)

# A module sets MODULE_CFLAGS and MODULE_LIBS on its own targets.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIBCOLL := $(BUILD)/lib/libcoll.so
LINK_LIBCOLL = -L$(BUILD)/lib -lcoll -Wl,-rpath,'$$ORIGIN/../lib'
define link
@mkdir -p $(@D)
$(CC) -pthread $(SANITIZE_FLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(MODULE_LIBS)
endef

# For a recursive make: use every core, unless the user chose a number.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all install test-programs clean
.DELETE_ON_ERROR:
.SECONDARY:
all:

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(MODULE_CFLAGS) -MMD -MP -c -o $@ $<

include $(wildcard */module.mk */*/module.mk) .ci/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

clean:
	rm -rf $(BUILD)
