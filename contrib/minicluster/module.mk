FASHION_MNIST ?= /usr/share/datasets/fashion-mnist

.PHONY: demo
demo: deps-demo
	@$(MAKE) -s $(PARALLEL) all $(BUILD)/examples/hang
	BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster -N2 \
	    srun -N2 --ntasks-per-node=2 --ddp \
	    ddp-mlp --data $(FASHION_MNIST) --hidden 256,128,100 --optimizer adam \
	    --batch-size 64 --epochs 5 --log-interval 100
	@printf '\nNext, examples/hang.c, in which one rank takes a lock twice:\n'
	BUILD=$(abspath $(BUILD)) contrib/minicluster/minicluster -N2 \
	    srun -N2 --ntasks-per-node=2 --ddp --ddp-hang-limit=3s $(BUILD)/examples/hang; test $$? = 124
