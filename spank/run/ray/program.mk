DDP_RAY := $(BUILD)/bin/ddp-ray

.PHONY: ddp-ray install-ddp-ray
ddp-run: ddp-ray
install-ddp-run: install-ddp-ray
ddp-ray: $(DDP_RAY)

$(DDP_RAY): MODULE_LIBS = -Wl,--gc-sections
$(DDP_RAY): $(call objects,$(wildcard spank/run/ray/*.c) spank/watch/witness.c) $(DDP_CORE)
	$(link)

install-ddp-ray: $(DDP_RAY)
	install -Dm755 $(DDP_RAY) '$(DESTDIR)$(PREFIX)/bin/ddp-ray'
	install -Dm644 spank/run/ray/ddp-ray.1 '$(DESTDIR)$(PREFIX)/share/man/man1/ddp-ray.1'

$(BUILD)/tests/ray_grant_test: $(call objects,spank/run/ray/grant.c) $(DDP_CORE)
