# TORCH_PYTHON chooses the PyTorch for bench-torch and test-torch-suite; else it is the newest.
torch_python = $(or $(TORCH_PYTHON),$$(contrib/deps/conda-env torch)/bin/python)
BENCHMARKS += bench-torch

.PHONY: bench-torch test-torch2 test-torch-suite
bench-torch: bench-setup
	PYTHONPATH=$(abspath contrib/torch) BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster \
	    -N2 sh -c 'for nodes in 1 2; do srun --ddp -N$$nodes -n2 "$$@" || status=1; done; \
	    exit $${status:-0}' sh $(torch_python) -B contrib/torch/bench.py $(BENCH_OPTIONS)

test-frameworks: test-torch2
test-torch2: all
	@for name in torch2.10 torch; do \
	    prefix=$$(contrib/deps/conda-env $$name) && TORCH_PYTHON=$$prefix/bin/python \
	        TEST_TIMEOUT=600 TEST_FILE_TIMEOUT=1800 \
	        $(RUN_TESTS) $(wildcard tests/torch/*.bats) tests/torch/frameworks || exit; \
	done

test-torch-suite: $(LIBCOLL)
	@PYTHONPATH=$(abspath contrib/torch) LD_LIBRARY_PATH=$(abspath $(BUILD))/lib \
	    PYTHONDONTWRITEBYTECODE=1 $(torch_python) tests/torch/suite.py $(TESTS:%='%')

.PHONY: install-library-manual
install-library: install-library-manual
install-library-manual:
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man3" libcoll/libcoll.3
