$(call objects,tests/watch/hang_mpi.c): MODULE_CFLAGS = $(OPENMPI_CFLAGS) -g -O0
$(BUILD)/tests/hang-mpi: MODULE_LIBS = $(shell pkg-config --libs ompi-c)
$(BUILD)/tests/hang-mpi: $(call objects,tests/watch/hang_mpi.c)
	$(link)

$(call objects,tests/watch/container.c): MODULE_CFLAGS = $(SLURM_CFLAGS)
$(BUILD)/tests/spank_container.so: MODULE_LIBS = -shared
$(BUILD)/tests/spank_container.so: $(call objects,tests/watch/container.c)
	$(link)

$(BUILD)/tests/libnccl.so.2: MODULE_LIBS = -shared
$(BUILD)/tests/libnccl.so.2: $(call objects,tests/watch/nccl.c)
	$(link)

test-programs: $(BUILD)/tests/libnccl.so.2 $(BUILD)/tests/hang-mpi $(BUILD)/tests/spank_container.so

$(BUILD)/tests/writing_test: $(DDP_CORE) $(call objects,spank/watch/writing.c)
$(patsubst %,$(BUILD)/tests/%_test,hang launch outcome): $(DDP_CORE)
$(BUILD)/tests/bulletin_fuzz: MODULE_LIBS = -ljansson
$(BUILD)/tests/bulletin_fuzz: $(DDP_CORE) $(HUB_OBJECTS)

.PHONY: chaos-hangs test-gpu bench-watch
chaos: | chaos-hangs
chaos-hangs: deps-test plugin ddp-run $(BUILD)/tests/hang-mpi $(BUILD)/tests/libnccl.so.2
	BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster --cpus 32 tests/watch/chaos $(HANG_OPTIONS)

test-gpu: deps-test
	@$(MAKE) -s $(PARALLEL) all
	@TEST_TIMEOUT=600 TEST_FILE_TIMEOUT=3600 $(RUN_TESTS) tests/watch/gpu tests/torch/gpu

BENCHMARKS += bench-watch
bench-watch: plugin
	@BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster -N2 \
	    srun -N2 --ddp /usr/bin/python3 spank/bench/watch_cost.py
