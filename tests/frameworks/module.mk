# Apart from `make test`, because it fetches gigabytes from conda-forge.
.PHONY: test-frameworks
test-frameworks: deps-test
	@$(MAKE) -s $(PARALLEL) all
	@contrib/deps/conda-env frameworks >/dev/null
	@contrib/deps/conda-env mpi4py >/dev/null
	@TEST_TIMEOUT=300 $(RUN_TESTS) tests/frameworks tests/templates/frameworks tests/stacks/frameworks \
	    tests/watch/frameworks
