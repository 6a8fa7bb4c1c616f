RANKS_PROGRAMS := $(addprefix $(BUILD)/tests/ranks-, \
    property arithmetic overlap messages lifecycle footprint departure arguments pending uneven groups backlog)

test-programs: $(RANKS_PROGRAMS)

$(RANKS_PROGRAMS): private MODULE_LIBS = $(LINK_LIBCOLL) -lm
$(RANKS_PROGRAMS): $(BUILD)/tests/ranks-%: $(BUILD)/obj/tests/ranks/%.o $(LIBCOLL) \
    $(call objects,tests/ranks/harness.c tests/ranks/reference.c)
	$(link)

$(BUILD)/tests/ranks-property $(BUILD)/tests/ranks-departure: $(call objects,tests/ranks/call.c)

ASAN_TESTS += $(addprefix tests/ranks/,property.bats arithmetic.bats calls.bats threads.bats uneven.bats world.bats)
TSAN_TESTS += tests/ranks/threads.bats
