# Apart from `make test`, because it needs conda-forge's frameworks and many minutes.
.PHONY: test-jobs
test-jobs: deps-test
	@$(MAKE) -s $(PARALLEL) all
	@contrib/deps/conda-env frameworks >/dev/null
	@TEST_TIMEOUT=300 TEST_FILE_TIMEOUT=3600 $(RUN_TESTS) $(or $(TESTS),tests/jobs)
