BENCH_WORKLOAD := $(call objects,libcoll/tools/bench/workload.c libcoll/tools/bench/pattern.c)
BENCH_LIBCOLL := $(call objects,libcoll/tools/bench/libcoll.c) $(LIBCOLL)

.PHONY: bench-peers bench-workers bench-coll

# The comparison has a worker for each library that is installed.
WORKER := $(BUILD)/bench/worker
WORKER_OBJECTS := $(call objects,contrib/bench/workers/worker.c) $(BENCH_WORKLOAD)
CONDA_ENVS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slurm-ddp
CONDA_MPIS := openmpi5 mpich5 impi
conda_mpi = -I$(CONDA_ENVS)/$(2)/include $(CONDA_ENVS)/$(1)/lib/$(3) \
    -Wl,-rpath,$(CONDA_ENVS)/$(1)/lib,--allow-shlib-undefined
mpi_flags_openmpi4 = $(shell pkg-config --cflags --libs ompi-c)
mpi_flags_mpich4 = $(shell pkg-config --cflags mpich) -lmpich
mpi_flags_openmpi5 = $(call conda_mpi,openmpi5,openmpi5,libmpi.so)
mpi_flags_mpich5 = $(call conda_mpi,mpich5,mpich5,libmpi.so)
# Intel's run-time package has no headers, and shares MPICH's binary interface.
mpi_flags_impi = $(call conda_mpi,impi,mpich5,libmpi.so.12)
MPIS := $(if $(wildcard /usr/bin/mpirun.openmpi),$(if $(wildcard /usr/lib/*/pkgconfig/ompi-c.pc),openmpi4)) \
    $(if $(wildcard /usr/lib/*/pkgconfig/mpich.pc),mpich4) \
    $(foreach mpi,$(CONDA_MPIS),$(if $(wildcard $(CONDA_ENVS)/$(mpi)/specs.txt),$(mpi)))
LINT_CFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ompi-c))

$(MPIS:%=$(WORKER)-%): $(WORKER)-%: contrib/bench/workers/mpi.c $(WORKER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -o $@ $^ $(mpi_flags_$*)

$(WORKER)-coll: MODULE_LIBS = $(LINK_LIBCOLL)
$(WORKER)-coll: $(call objects,contrib/bench/workers/coll.c) $(WORKER_OBJECTS) $(BENCH_LIBCOLL)
	$(link)

$(WORKER)-limit: $(call objects,contrib/bench/workers/limit.c $(wildcard libcoll/reduce/*.c)) \
    $(WORKER_OBJECTS)
	$(link)

$(WORKER)-relay: $(call objects,contrib/bench/workers/relay.c)
	$(link)

$(WORKER).so: MODULE_LIBS = -shared
$(WORKER).so: $(WORKER_OBJECTS)
	$(link)

bench-workers: $(WORKER).so $(addprefix $(WORKER)-,coll limit relay $(MPIS))

bench-peers: deps-bench
	for name in $(CONDA_MPIS) frameworks; do contrib/deps/conda-env $$name || exit; done

# A second make, because the set-up may have installed an MPI since this one looked.
BENCHMARKS += bench-coll
bench-coll: bench-setup
	@$(MAKE) -s $(PARALLEL) bench-workers
	BUILD=$(BUILD) contrib/bench/compare $(COMPARE)
