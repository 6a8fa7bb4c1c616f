MLP_PACKAGES := openblas jansson zlib
MLP_CFLAGS = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MLP_PACKAGES)))
MLP_LIBS = $(LINK_LIBCOLL) $(shell pkg-config --libs $(MLP_PACKAGES)) -lm
MLP_OBJECTS := $(call objects,$(filter-out %/main.c,$(wildcard examples/mlp/*.c)) \
    libcoll/base/value.c)
LINT_CFLAGS += $(MLP_CFLAGS)

# These let the compiler vectorise loops with sqrtf and comparisons, and change no result.
# Without contraction, every instruction set gives the same bits.
$(BUILD)/obj/examples/mlp/%.o: MODULE_CFLAGS += $(MLP_CFLAGS) -ffp-contract=off
$(call objects,$(addprefix examples/mlp/,data.c layers.c optimizer.c)): \
    MODULE_CFLAGS += -O3 -fno-math-errno -fno-trapping-math

$(BUILD)/bin/ddp-mlp: private MODULE_LIBS = $(MLP_LIBS)
$(BUILD)/bin/ddp-mlp: $(call objects,examples/mlp/main.c) $(MLP_OBJECTS) $(LIBCOLL)
	$(link)

# It finds ddp-mlp from its own place, so the build tree has a copy too.
PARALLEL_TRAINING := $(BUILD)/share/slurm-ddp/run_parallel_training.sh
$(PARALLEL_TRAINING): examples/run_parallel_training.sh
	install -D -m 755 $< $@

.PHONY: trainer install-trainer bench-trainer
all: trainer
trainer: $(BUILD)/bin/ddp-mlp $(PARALLEL_TRAINING)

install: install-trainer
install-trainer: trainer
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/bin/ddp-mlp
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" examples/mlp/ddp-mlp.1
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/share/slurm-ddp" $(PARALLEL_TRAINING)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/slurm-ddp" examples/allreduce.c
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/share/slurm-ddp/sbatch" examples/sbatch/*.sh
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/slurm-ddp/sbatch" examples/sbatch/train.py

BENCHMARKS += bench-trainer
bench-trainer: all
	BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster -N2 \
	    examples/bench/bench_trainer.py $(BENCH_TRAINER_FLAGS)

MLP_CHECKS := $(addprefix $(BUILD)/tests/,mlp_gradients_test mlp_data_test mlp_options_test \
    idx_fuzz checkpoint_fuzz)
$(BUILD)/obj/tests/unit/mlp_%.o $(BUILD)/obj/tests/fuzz/checkpoint_fuzz.o: \
    MODULE_CFLAGS += $(MLP_CFLAGS)
$(MLP_CHECKS): private MODULE_LIBS = $(MLP_LIBS)
$(MLP_CHECKS): $(MLP_OBJECTS) $(LIBCOLL)

TRAINER_PRELOADS := $(BUILD)/tests/unknown_cpu.so $(BUILD)/tests/wrong_sums.so
test-programs: $(BUILD)/tests/allreduce $(TRAINER_PRELOADS)
$(BUILD)/tests/allreduce: private MODULE_LIBS = $(LINK_LIBCOLL)
$(BUILD)/tests/allreduce: $(call objects,examples/allreduce.c) $(LIBCOLL)
	$(link)

$(TRAINER_PRELOADS): private MODULE_LIBS = -shared
$(TRAINER_PRELOADS): $(BUILD)/tests/%.so: $(BUILD)/obj/tests/trainer/%.o
	$(link)

# For tests/templates/standins/mpi_sum.c.
LINT_CFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ompi-c))

.PHONY: test-templates-frameworks
test-frameworks: test-templates-frameworks
test-templates-frameworks: deps-test
	@$(MAKE) -s $(PARALLEL) all
	@contrib/deps/conda-env frameworks >/dev/null
	@TEST_TIMEOUT=300 $(RUN_TESTS) tests/templates/frameworks

ASAN_TESTS += tests/trainer/checkpoint.bats tests/trainer/parallel.bats

$(call objects,examples/hang.c): MODULE_CFLAGS = -g
$(BUILD)/examples/hang: private MODULE_LIBS = $(LINK_LIBCOLL)
$(BUILD)/examples/hang: $(call objects,examples/hang.c) $(LIBCOLL)
	$(link)
