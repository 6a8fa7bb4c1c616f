DDP_RETRY := $(BUILD)/bin/ddp-retry
RETRY_OBJECTS := $(call objects,$(wildcard spank/run/retry/*.c))

.PHONY: ddp-retry install-ddp-retry
ddp-run plugin: ddp-retry
install-ddp-run install-plugin: install-ddp-retry
ddp-retry: $(DDP_RETRY) $(BUILD)/lib/slurm-ddp/ddp-retry

$(DDP_RETRY): MODULE_LIBS = -Wl,--gc-sections -ljansson
$(DDP_RETRY): $(RETRY_OBJECTS) $(call objects,spank/watch/events.c spank/watch/witness.c) $(DDP_CORE)
	$(link)

# Where the plugin looks for it.
$(BUILD)/lib/slurm-ddp/ddp-retry: | $(DDP_RETRY)
	@mkdir -p $(@D)
	ln -sf ../../bin/ddp-retry $@

install-ddp-retry: $(DDP_RETRY)
	install -Dm755 $(DDP_RETRY) '$(DESTDIR)$(PREFIX)/bin/ddp-retry'
	install -d '$(DESTDIR)$(LIBDIR)/slurm-ddp'
	ln -sf "$$(realpath -ms --relative-to='$(LIBDIR)/slurm-ddp' '$(PREFIX)/bin')/ddp-retry" \
	    '$(DESTDIR)$(LIBDIR)/slurm-ddp/ddp-retry'
	install -Dm644 spank/run/retry/ddp-retry.1 '$(DESTDIR)$(PREFIX)/share/man/man1/ddp-retry.1'

$(BUILD)/tests/retry_policy_test: $(call objects,spank/run/retry/policy.c) $(DDP_CORE)
$(BUILD)/tests/retry_layout_test $(BUILD)/tests/retry_words_test: \
    $(call objects,$(patsubst %,spank/run/retry/%.c,crew job layout srun_line)) $(DDP_CORE)

.PHONY: bench-restart test-survival
BENCHMARKS += bench-restart
bench-restart: plugin
	@BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster \
	    salloc -Q -N3 --ntasks-per-node=2 --no-kill spank/bench/restart-time

test-survival: deps-test
	@$(MAKE) -s $(PARALLEL) all
	@FAULTS=50 BUILD=$(abspath $(BUILD)) PATH=$(abspath $(BUILD))/bin:$$PATH \
	    bats -f 'the trainer' tests/retry/long/training.bats
