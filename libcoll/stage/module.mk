# Without UCX, whose place the test takes.
$(BUILD)/tests/run_test: $(call objects,$(wildcard $(addprefix libcoll/,stage/*.c select/*.c algo/*.c \
    reduce/*.c)) $(addprefix libcoll/,base/signature.c base/error.c transport/arena.c \
    transport/node.c transport/heap.c))
$(BUILD)/tests/contest_test: $(call objects,libcoll/stage/contest.c)
