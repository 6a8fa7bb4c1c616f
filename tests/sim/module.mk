PLANNING_OBJECTS := $(call objects,$(wildcard libcoll/algo/*.c libcoll/select/*.c) \
    libcoll/base/signature.c)

$(BUILD)/tests/schedule_test $(BUILD)/tests/plan_test: $(PLANNING_OBJECTS) \
    $(call objects,tests/sim/simulate.c libcoll/stage/view.c libcoll/stage/shard_view.c)

$(BUILD)/tests/predict: $(PLANNING_OBJECTS) $(call objects,tests/sim/predict.c)
	$(link)

.PHONY: predict
test-programs: $(BUILD)/tests/predict
predict: $(BUILD)/tests/predict
	@$<

$(BUILD)/tests/host_test: $(call objects,$(wildcard libcoll/base/*.c) libcoll/transport/devices.c)

$(BUILD)/tests/rails_test: $(COLL_ARCHIVE)
$(BUILD)/tests/rails_test: MODULE_LIBS = $(COLL_LIBS)
