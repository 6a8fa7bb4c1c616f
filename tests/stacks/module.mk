stack_objects = $(call objects,$(1:%=spank/watch/stack/%.c) spank/base/text.c)

test-programs: $(BUILD)/tests/look
$(BUILD)/tests/look: MODULE_LIBS = $(STACK_LIBS)
$(BUILD)/tests/look: $(call objects,tests/stacks/look.c spank/base/text.c) $(STACK_OBJECTS)
	$(link)
