# Checks that run in a minimal Debian of their own. They need root and a network, and are not in CI.

in_root = contrib/deps/debian-root $(1) /src/tests/roots/$(2)

.PHONY: test-next test-aarch64 test-bare test-bare-readme test-bare-site
test-next: deps-roots
	$(call in_root,trixie,next) $(TESTS)

test-aarch64: deps-roots
	$(call in_root,--fresh bookworm,aarch64)

test-bare: test-bare-readme test-bare-site

# The last commit. A work tree or a shared clone keeps its objects where a root cannot see them.
# pip asks for a filtered clone, and git 2.39 can recurse for ever if the source ignores the filter.
build/last-commit.git: deps-roots
	rm -rf $@
	git clone -q --bare -c uploadpack.allowFilter=true file://$(CURDIR) $@

test-bare-readme: build/last-commit.git
	$(call in_root,--fresh bookworm,readme) $(TESTS)

test-bare-site: build/last-commit.git deb
	(cd $(PACKAGES) && tar -c *.deb) | $(call in_root,--fresh bookworm,site)
