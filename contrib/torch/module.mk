# TORCH_PYTHON chooses the PyTorch for bench-torch.
TORCH_PYTHON ?= /usr/bin/python3
BENCHMARKS += bench-torch

.PHONY: bench-torch test-torch2
bench-torch: bench-setup
	PYTHONPATH=$(abspath contrib/torch) BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster \
	    -N2 sh -c 'for nodes in 1 2; do srun --ddp -N$$nodes -n2 "$$@" || status=1; done; \
	    exit $${status:-0}' sh $(TORCH_PYTHON) -B contrib/torch/bench.py

test-frameworks: test-torch2
test-torch2: all
	@prefix=$$(contrib/deps/conda-env frameworks) && \
	    TORCH_PYTHON=$$prefix/bin/python $(RUN_TESTS) tests/torch

.PHONY: install-library-manual
install-library: install-library-manual
install-library-manual:
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man3" libcoll/libcoll.3
