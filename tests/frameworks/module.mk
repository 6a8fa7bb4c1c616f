# Apart from `make test`, because it fetches gigabytes from conda-forge.
.PHONY: test-frameworks
test-frameworks: deps-test
	@$(MAKE) -s $(PARALLEL) all
	@for name in frameworks mpi4py ray tensorflow; do contrib/deps/conda-env $$name >/dev/null || exit; done
	@TEST_TIMEOUT=300 $(RUN_TESTS) tests/frameworks tests/templates/frameworks tests/stacks/frameworks \
	    tests/watch/frameworks
