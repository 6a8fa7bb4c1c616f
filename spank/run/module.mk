DDP_RUN := $(BUILD)/bin/ddp-run

.PHONY: ddp-run install-ddp-run
all: ddp-run
install: install-ddp-run
ddp-run: $(DDP_RUN) watcher

# Where ddp-run looks for ddp-watch: installed, and in the build tree.
WATCH_FROM_PROGRAMS := -DWATCH_FROM_PROGRAMS='"$(libdir_from_bin)/slurm-ddp:../lib/slurm-ddp"'
LINT_CFLAGS += $(WATCH_FROM_PROGRAMS)
$(call objects,spank/run/watching.c): MODULE_CFLAGS = $(WATCH_FROM_PROGRAMS)
$(call objects,spank/run/watching.c): $(BUILD)/settings/libdir_from_bin

$(DDP_RUN): $(call objects,$(wildcard spank/run/*.c)) $(DDP_CORE)
	$(link)

install-ddp-run: $(DDP_RUN) install-watcher
	install -Dm755 $(DDP_RUN) '$(DESTDIR)$(PREFIX)/bin/ddp-run'
	install -Dm644 spank/run/ddp-run.1 '$(DESTDIR)$(PREFIX)/share/man/man1/ddp-run.1'

include spank/run/retry/program.mk
include spank/run/ray/program.mk
