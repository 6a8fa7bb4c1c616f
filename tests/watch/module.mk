$(call objects,tests/watch/hang_mpi.c): MODULE_CFLAGS = $(OPENMPI_CFLAGS) -g -O0
$(BUILD)/tests/hang-mpi: MODULE_LIBS = $(shell pkg-config --libs ompi-c)
$(BUILD)/tests/hang-mpi: $(call objects,tests/watch/hang_mpi.c)
	$(link)

$(call objects,tests/watch/container.c): MODULE_CFLAGS = $(SLURM_CFLAGS)
$(BUILD)/tests/spank_container.so: MODULE_LIBS = -shared
$(BUILD)/tests/spank_container.so: $(call objects,tests/watch/container.c)
	$(link)

test-programs: $(BUILD)/tests/hang-mpi $(BUILD)/tests/spank_container.so

$(patsubst %,$(BUILD)/tests/%_test,hang outcome): $(DDP_CORE)
$(BUILD)/tests/bulletin_fuzz: MODULE_LIBS = -ljansson
$(BUILD)/tests/bulletin_fuzz: $(DDP_CORE) $(HUB_OBJECTS)
