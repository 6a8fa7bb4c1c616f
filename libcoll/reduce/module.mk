$(BUILD)/tests/reduce_test: $(call objects,$(wildcard libcoll/reduce/*.c) \
    tests/unit/reduce_reference.c)
