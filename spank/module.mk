# The plugin is spank/slurm. The rest knows nothing of Slurm's interfaces, and ddp-run shares it.

PLUGIN := $(BUILD)/lib/slurm/spank_ddp.so
DDP_SHARED := libcoll/base/value.c libcoll/base/address.c spank/watch/start.c
DDP_CORE := $(call objects,$(wildcard spank/base/*.c spank/step/*.c spank/exchange/*.c) \
    $(DDP_SHARED))
PLUGIN_HOOKS := $(call objects,$(wildcard spank/slurm/*.c))
SLURM_CFLAGS = $(if $(SLURM_PREFIX),-isystem $(SLURM_PREFIX)/include)
LINT_CFLAGS += $(SLURM_CFLAGS)

.PHONY: plugin install-plugin
all: plugin
install: install-plugin
plugin: $(PLUGIN) watcher

# Slurm's symbols come from the program that loads the plugin.
PLUGIN_LIBS := -shared -Wl,--version-script=spank/slurm/exports.map -Wl,-z,relro,--gc-sections -ldl
$(DDP_CORE): MODULE_CFLAGS = -fstack-protector-strong -ffunction-sections -fdata-sections
$(PLUGIN_HOOKS): MODULE_CFLAGS = -fstack-protector-strong $(SLURM_CFLAGS)
$(PLUGIN): MODULE_LIBS = $(PLUGIN_LIBS)
$(PLUGIN): $(PLUGIN_HOOKS) $(DDP_CORE) spank/slurm/exports.map
	$(link)

install-plugin: $(PLUGIN) install-watcher
	install -Dm644 $(PLUGIN) '$(DESTDIR)$(LIBDIR)/slurm/spank_ddp.so'
	install -Dm644 spank/spank_ddp.8 '$(DESTDIR)$(PREFIX)/share/man/man8/spank_ddp.8'
	sed 's|@PLUGIN@|$(LIBDIR)/slurm/spank_ddp.so|' contrib/plugstack.conf | \
	    install -Dm644 /dev/stdin '$(DESTDIR)$(PREFIX)/share/slurm-ddp/ddp.conf'

# A plugin of some later release, for the test in which versions differ.
test-programs: $(BUILD)/tests/spank_ddp_next.so
$(BUILD)/tests/spank_ddp_next.so: $(wildcard $(patsubst %,spank/%/*.[ch],base step exchange slurm)) $(DDP_SHARED)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SLURM_CFLAGS) -DEXCHANGE_VERSION=1000 -o $@ $(filter %.c,$^) $(PLUGIN_LIBS)

test-programs: $(BUILD)/tests/container_plugin.so
$(BUILD)/tests/container_plugin.so: tests/slurm/container_plugin.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SLURM_CFLAGS) -shared -o $@ $<

$(patsubst %,$(BUILD)/tests/ddp_%_test,settings roster exchange fault): $(DDP_CORE)
$(patsubst %,$(BUILD)/tests/%_fuzz,site options message meeting_file): $(DDP_CORE)
$(BUILD)/tests/options_fuzz: $(call objects,spank/run/placeholders.c)
$(BUILD)/tests/meeting_file_fuzz: $(call objects,spank/run/meeting_file.c)

.PHONY: bench-exchange bench-plugin
BENCHMARKS += bench-exchange bench-plugin
test-programs: $(BUILD)/tests/exchange_bench
$(BUILD)/tests/exchange_bench: $(call objects,spank/bench/exchange.c) $(DDP_CORE)
	$(link)

bench-exchange: $(BUILD)/tests/exchange_bench
	@$<

bench-plugin: plugin
	@BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster salloc -Q -N3 spank/bench/srun-cost
