# ddp-watch, which the plugin and ddp-run start, and ddp-stacks.

WATCHER := $(BUILD)/lib/slurm-ddp/ddp-watch
DDP_STACKS := $(BUILD)/bin/ddp-stacks
HUB_OBJECTS := $(call objects,$(wildcard spank/watch/hub/*.c) spank/watch/events.c spank/watch/pace.c)

.PHONY: watcher install-watcher
all: watcher
watcher: $(WATCHER) $(DDP_STACKS)

$(WATCHER): MODULE_LIBS = -Wl,--gc-sections $(STACK_LIBS) -ljansson
$(WATCHER): $(call objects,$(filter-out %/stacks.c,$(wildcard spank/watch/*.c))) $(HUB_OBJECTS) \
    $(STACK_OBJECTS) $(DDP_CORE)
	$(link)

$(DDP_STACKS): MODULE_LIBS = -Wl,--gc-sections
$(DDP_STACKS): $(call objects,spank/watch/stacks.c spank/watch/beacon.c) $(DDP_CORE)
	$(link)

install-watcher: watcher
	install -Dm755 $(WATCHER) '$(DESTDIR)$(LIBDIR)/slurm-ddp/ddp-watch'
	install -Dm755 $(DDP_STACKS) '$(DESTDIR)$(PREFIX)/bin/ddp-stacks'
	install -Dm644 spank/watch/ddp-stacks.1 '$(DESTDIR)$(PREFIX)/share/man/man1/ddp-stacks.1'
