test-programs: $(BUILD)/tests/corrupt.so $(if $(SANITIZE),,bench-workers)

$(BUILD)/tests/corrupt.so: MODULE_LIBS = -shared
$(BUILD)/tests/corrupt.so: $(call objects,tests/tools/corrupt.c)
	$(link)
