stack_objects = $(call objects,$(1:%=spank/watch/stack/%.c) spank/base/text.c)

test-programs: $(BUILD)/tests/look
$(BUILD)/tests/look: MODULE_LIBS = $(STACK_LIBS)
$(BUILD)/tests/look: $(call objects,tests/stacks/look.c spank/base/text.c spank/base/procfs.c) $(STACK_OBJECTS)
	$(link)

STACK_WORDS := $(call stack_objects,classify describe names owner rules)
$(BUILD)/tests/ddp_classify_test: $(STACK_WORDS)
$(BUILD)/tests/foreign_memory_fuzz: $(STACK_WORDS) \
    $(call stack_objects,machine python python_layout python_lines)

# For offsets.c.
LINT_CFLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags python3))

# Apart from `make test`, because it fetches and boots a kernel.
.PHONY: test-yama
test-yama: deps-guest deps-test ddp-run $(BUILD)/tests/look $(BUILD)/tests/libnccl.so.2
	@tests/guest/boot env IN_GUEST=1 TEST_JOBS=1 TEST_TIMEOUT=300 \
	    $(RUN_TESTS) $(or $(TESTS),tests/stacks/guest tests/watch/guest)
