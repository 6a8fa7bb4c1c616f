# The plugin is spank/slurm. The rest knows nothing of Slurm's interfaces, and ddp-run shares it.

PLUGIN := $(BUILD)/lib/slurm/spank_ddp.so
DDP_CORE := $(call objects,$(wildcard spank/*.c spank/exchange/*.c))
PLUGIN_HOOKS := $(call objects,$(wildcard spank/slurm/*.c))
SLURM_CFLAGS = $(if $(SLURM_PREFIX),-isystem $(SLURM_PREFIX)/include)
LINT_CFLAGS += $(SLURM_CFLAGS)

.PHONY: plugin install-plugin
all: plugin
install: install-plugin
plugin: $(PLUGIN)

# Slurm's symbols come from the program that loads the plugin.
PLUGIN_LIBS := -shared -Wl,--version-script=spank/slurm/exports.map -Wl,-z,relro -ldl
$(DDP_CORE): MODULE_CFLAGS = -fstack-protector-strong
$(PLUGIN_HOOKS): MODULE_CFLAGS = -fstack-protector-strong $(SLURM_CFLAGS)
$(PLUGIN): MODULE_LIBS = $(PLUGIN_LIBS)
$(PLUGIN): $(PLUGIN_HOOKS) $(DDP_CORE) spank/slurm/exports.map
	$(link)

install-plugin: $(PLUGIN)
	install -Dm644 $(PLUGIN) '$(DESTDIR)$(LIBDIR)/slurm/spank_ddp.so'
	install -Dm644 spank/spank_ddp.8 '$(DESTDIR)$(PREFIX)/share/man/man8/spank_ddp.8'
	sed 's|@PLUGIN@|$(LIBDIR)/slurm/spank_ddp.so|' contrib/plugstack.conf >$(BUILD)/ddp.conf
	install -Dm644 $(BUILD)/ddp.conf '$(DESTDIR)$(PREFIX)/share/slurm-ddp/ddp.conf'
