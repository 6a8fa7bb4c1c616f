# Checks that run in a minimal Debian of their own. They need root and a network, and are not in CI.

in_root = contrib/deps/debian-root $(1) /src/tests/roots/$(2)

.PHONY: test-next test-aarch64 test-bare test-bare-readme test-bare-site
test-next: deps-roots
	$(call in_root,trixie,next) $(TESTS)

test-aarch64: deps-roots
	$(call in_root,--fresh bookworm,aarch64)

test-bare: test-bare-readme test-bare-site

test-bare-readme: deps-roots
	$(call in_root,--fresh bookworm,readme) $(TESTS)

test-bare-site: deps-roots deb
	(cd $(PACKAGES) && tar -c *.deb) | $(call in_root,--fresh bookworm,site)
