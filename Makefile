# Each part describes itself in a module.mk. The build tree mirrors an installed one.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILD ?= build
CFLAGS ?= -O2 -g

# The build folder remembers these two, so that a later `make install` installs the same thing.
PMIX ?= $(or $(file <$(BUILD)/settings/PMIX),yes)
SLURM_PREFIX ?= $(file <$(BUILD)/settings/SLURM_PREFIX)

# These folders are written into installed files. Not every shell expands the ~ of PREFIX=~/DIR.
absolute = $(if $(1),$(shell realpath -ms -- '$(patsubst ~/%,$(HOME)/%,$(1))'))
override PREFIX := $(call absolute,$(PREFIX))
override LIBDIR := $(call absolute,$(LIBDIR))
override SLURM_PREFIX := $(call absolute,$(SLURM_PREFIX))
export SLURM_PREFIX

ifneq ($(MAKECMDGOALS),clean)
$(if $(filter yes no,$(PMIX)),,$(error PMIX is 'yes' or 'no', not '$(PMIX)'))
# The compiler would take the system's headers instead, for a plugin that this Slurm cannot load.
$(if $(SLURM_PREFIX),$(if $(wildcard $(SLURM_PREFIX)/include/slurm/spank.h),, \
    $(error SLURM_PREFIX: there is no $(SLURM_PREFIX)/include/slurm/spank.h)))
endif

slurm_version = $(or $(shell echo SLURM_VERSION_NUMBER | $(CC) -E -P \
    -include $(SLURM_PREFIX:%=%/include/)slurm/slurm_version.h - 2>/dev/null | tail -n 1), \
    $(error no Slurm headers: run 'make deps-build', or set SLURM_PREFIX))

# Where programs look for libcoll: in the build tree, and installed. Packages set it empty.
libdir_from_bin := $(shell realpath -ms --relative-to='$(PREFIX)/bin' '$(LIBDIR)')
RPATH ?= $$ORIGIN/../lib$(addprefix :$$ORIGIN/,$(filter-out ../lib,$(libdir_from_bin)))

version_part = $(shell sed -n 's/^.define COLL_VERSION_$(1) //p' libcoll/include/coll.h)
VERSION := $(call version_part,MAJOR).$(call version_part,MINOR).$(call version_part,PATCH)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
# -fasm: the headers of newer UCX releases spell __asm__ without its underscores.
BASE_CFLAGS := -std=c11 -fasm -D_GNU_SOURCE -pthread -fPIC -I. -Ilibcoll/include \
    -DDDP_VERSION='"$(VERSION)"' $(WARNINGS) $(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)

# A module sets MODULE_CFLAGS and MODULE_LIBS on its own targets.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
LIBCOLL := $(BUILD)/lib/libcoll.so
LINK_LIBCOLL = -L$(BUILD)/lib -lcoll $(RPATH:%=-Wl,-rpath,'%')
define link
@mkdir -p $(@D)
$(CC) -pthread $(SANITIZE_FLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(MODULE_LIBS)
endef

# For a recursive make: use every core, unless the user chose a number.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all install uninstall test-programs bench bench-setup clean FORCE
.DELETE_ON_ERROR:
.SECONDARY:
all:

# Rewritten only when the variable of that name changes.
$(BUILD)/settings/%: FORCE
	@mkdir -p $(@D); echo '$($*)' | cmp -s - $@ || echo '$($*)' >$@

$(LIBCOLL).$(VERSION): $(BUILD)/settings/RPATH
# An upgraded Slurm's headers may be older than the objects.
$(call objects,$(wildcard spank/slurm/*.c)): $(BUILD)/settings/slurm_version

$(BUILD)/obj/%.o: %.c $(BUILD)/settings/PMIX $(BUILD)/settings/SLURM_PREFIX
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(MODULE_CFLAGS) -MMD -MP -c -o $@ $<

# Benchmarks must have the machine to themselves, also under -j.
ifneq ($(filter bench%,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
bench: bench-setup
bench-setup: deps-bench
	@$(MAKE) -s $(PARALLEL) all

include $(wildcard */module.mk */*/module.mk) .ci/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

bench:
	@MAKE='$(MAKE)' contrib/bench/run-all $(BUILD)/bench $(BENCHMARKS)

# Installs into a scratch folder, to learn which files are ours.
uninstall $(addprefix uninstall-,plugin ddp-run library): un%:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	$(MAKE) -s $* DESTDIR="$$stage"; \
	find "$$stage" ! -type d -printf '%P\0' | xargs -0 -I {} rm -fv "$(DESTDIR)/{}"; \
	find "$$stage" -depth -type d -path '*/slurm-ddp*' -printf '%P\0' | \
	    xargs -0 -I {} rmdir "$(DESTDIR)/{}" 2>/dev/null || true

clean:
	rm -rf $(BUILD)
