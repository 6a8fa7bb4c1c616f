# Apart from `make test`, because it fetches gigabytes from conda-forge.
.PHONY: test-frameworks
test-frameworks: deps-test
	@$(MAKE) -s $(PARALLEL) plugin ddp-run
	@contrib/deps/conda-env frameworks >/dev/null
	@TEST_TIMEOUT=300 $(RUN_TESTS) tests/frameworks
