DDP_RUN := $(BUILD)/bin/ddp-run

.PHONY: ddp-run install-ddp-run
all: ddp-run
install: install-ddp-run
ddp-run: $(DDP_RUN)

$(DDP_RUN): $(call objects,$(wildcard spank/run/*.c)) $(DDP_CORE)
	$(link)

install-ddp-run: $(DDP_RUN)
	install -Dm755 $(DDP_RUN) '$(DESTDIR)$(PREFIX)/bin/ddp-run'
	install -Dm644 spank/run/ddp-run.1 '$(DESTDIR)$(PREFIX)/share/man/man1/ddp-run.1'
