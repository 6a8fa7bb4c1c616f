CHAOS_OPTIONS ?=

# Linked statically, so that it can make the library's own allocations fail.
$(BUILD)/tests/fault-rank: MODULE_LIBS = $(COLL_LIBS) \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc
$(BUILD)/tests/fault-rank: $(call objects,$(addprefix tests/faults/,rank.c scarcity.c script.c work.c)) \
    $(COLL_ARCHIVE)
	$(link)

$(BUILD)/tests/soak: MODULE_LIBS = $(LINK_LIBCOLL)
$(BUILD)/tests/soak: $(call objects,tests/faults/soak.c tests/faults/work.c) $(LIBCOLL)
	$(link)

$(BUILD)/tests/survivor: MODULE_LIBS = $(LINK_LIBCOLL)
$(BUILD)/tests/survivor: $(call objects,$(addprefix tests/faults/,survivor.c script.c work.c)) $(LIBCOLL)
	$(link)

test-programs: $(BUILD)/tests/fault-rank $(BUILD)/tests/survivor $(BUILD)/tests/soak

ASAN_TESTS += tests/faults/failures.bats tests/faults/limits.bats tests/faults/survivors.bats

.PHONY: chaos chaos-survivors soak
chaos-survivors: deps-test $(BUILD)/tests/survivor
	BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster --plugin none \
	    tests/faults/chaos-survivors $(CHAOS_OPTIONS)

chaos: deps-test $(BUILD)/tests/fault-rank chaos-survivors
	BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster --plugin none \
	    tests/faults/chaos $(CHAOS_OPTIONS)

# Two ranks share memory, and the third is reached over TCP.
soak: $(BUILD)/tests/soak
	UCX_TLS=tcp tests/ranks/launch --deadline 3600 0,0,1 $< 1000000 200
