OPENMPI_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ompi-c))
LINT_CFLAGS += $(OPENMPI_CFLAGS)

$(call objects,tests/launchers/beside_mpi.c): MODULE_CFLAGS = $(OPENMPI_CFLAGS)
$(BUILD)/tests/beside-mpi: MODULE_LIBS = $(LINK_LIBCOLL) $(shell pkg-config --libs ompi-c)
$(BUILD)/tests/beside-mpi: $(call objects,tests/launchers/beside_mpi.c) $(LIBCOLL)
	$(link)

test-programs: $(BUILD)/tests/beside-mpi
