# Unit tests and fuzzers. A module adds the objects under test as prerequisites of
# $(BUILD)/tests/NAME_test or $(BUILD)/tests/NAME_fuzz, and may set MODULE_LIBS on them.

FUZZ_SECONDS ?= 20
comma := ,
UNIT_TESTS := $(patsubst %.c,$(BUILD)/tests/%,$(notdir $(wildcard tests/unit/*_test.c tests/sim/*_test.c)))
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
RUN_TESTS = BUILD=$(abspath $(BUILD)) tests/run

.PHONY: test check test-sanitizers test-asan test-tsan fuzz
test-programs: $(UNIT_TESTS)

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/unit/%_test.o
	$(link) -lcmocka -lm

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/sim/%_test.o
	$(link) -lcmocka -lm

$(BUILD)/tests/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o
	$(link) -fsanitize=fuzzer -lm

test: deps-test
	@$(MAKE) -s $(PARALLEL) all test-programs
	@$(RUN_TESTS) $(TESTS)

# The same, without installing packages.
check: all test-programs
	@$(RUN_TESTS) $(TESTS)

# Modules add to ASAN_TESTS and TSAN_TESTS. The sanitizers of gcc 12 cannot map their shadow memory
# under the address randomisation of newer kernels, hence setarch.
ASAN_TESTS += tests/unit tests/sim/plan_test.c
sanitized = LSAN_OPTIONS=print_suppressions=0:suppressions=$(abspath tests/lib/leaks.supp) \
    setarch -R $(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/$(1) SANITIZE=$(2) \
    CFLAGS='-O1 -g -fno-omit-frame-pointer' TESTS='$(or $(TESTS),$(3))' check

test-sanitizers:
	@$(MAKE) $(PARALLEL) test-asan
	@$(MAKE) $(PARALLEL) test-tsan

test-asan: all
	+@$(call sanitized,asan,address$(comma)undefined,$(ASAN_TESTS))

# UCX hooks madvise, which an ending thread calls after ThreadSanitizer has let go of it.
test-tsan: all
	+@UCX_MEM_EVENTS=no $(call sanitized,tsan,thread,$(TSAN_TESTS))

fuzz: $(FUZZERS:%=fuzz-%)

# The corpus grows in the build folder, from the seeds in tests/fuzz/NAME/ if there are any.
.PHONY: $(FUZZERS:%=fuzz-%) fuzzers
fuzzers: deps-fuzz
	@$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined \
	    $(FUZZERS:%=$(BUILD)/fuzz/tests/%_fuzz)

$(FUZZERS:%=fuzz-%): fuzz-%: fuzzers
	@mkdir -p $(BUILD)/fuzz/corpus/$*
	$(BUILD)/fuzz/tests/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/$*- \
	    $(BUILD)/fuzz/corpus/$* $(wildcard tests/fuzz/$*/)

# Tests that take longer than CI has.
.PHONY: test-long
test-long: deps-test
	@$(MAKE) -s $(PARALLEL) all test-programs
	@TEST_TIMEOUT=300 TEST_FILE_TIMEOUT=1800 $(RUN_TESTS) $(or $(TESTS),$(wildcard tests/*/long))
