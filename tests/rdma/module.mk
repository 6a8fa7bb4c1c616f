test-programs: $(BUILD)/tests/rdma-rank
$(BUILD)/tests/rdma-rank: private MODULE_LIBS = -rdynamic $(LINK_LIBCOLL)
$(BUILD)/tests/rdma-rank: $(call objects,tests/rdma/rank.c) $(LIBCOLL)
	$(link)

# Apart from `make test`, because it fetches a kernel and boots it twice.
.PHONY: test-rdma
test-rdma: deps-guest
	@$(MAKE) -s $(PARALLEL) all test-programs
	@newest=$$(contrib/deps/conda-env ucx) && tests/rdma/guests sh -c 'for prefix in "" "$$0"; do \
	    echo "With the UCX of $${prefix:-the system}:"; UCX_PREFIX=$$prefix TEST_JOBS=1 \
	    TEST_TIMEOUT=600 TEST_FILE_TIMEOUT=3600 $(RUN_TESTS) $(or $(TESTS),tests/rdma/guest) || \
	    failed=1; done; exit $${failed:-0}' "$$newest"
