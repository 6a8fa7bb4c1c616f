# The source tarball, and the packages built from it. All land in $(BUILD)/packages.

PACKAGES := $(abspath $(BUILD))/packages
DIST := slurm-ddp-$(VERSION)
PACKAGER ?= slurm-ddp packager <packager@example.org>
dist_files = $(if $(wildcard .git),git ls-files,find . -path './build*' -prune -o ! -type d -printf '%P\n')

# The Slurm headers' major.minor. With the argument 1, a bound below every later release.
slurm_release = $(shell n=$$(($(slurm_version))); printf %d.%02d $$((n >> 16)) $$(((n >> 8 & 255) + $(1))))

# A package is built with the distribution's flags and folders, not with those of this make.
package_env = env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u WERROR -u CFLAGS -u LIBDIR -u DESTDIR

.PHONY: dist deb rpm
dist:
	@mkdir -p $(PACKAGES)
	$(dist_files) >$(BUILD)/dist-files
	tar -czf $(PACKAGES)/$(DIST).tar.gz --owner=0 --group=0 --mode=go-w \
	    --transform 's,^,$(DIST)/,S' -T $(BUILD)/dist-files

# With SLURM_PREFIX, dpkg knows nothing of that Slurm, so its build dependency is left out.
deb: deps-deb dist
	rm -rf $(PACKAGES)/deb $(PACKAGES)/*.deb
	mkdir $(PACKAGES)/deb
	tar -xzf $(PACKAGES)/$(DIST).tar.gz -C $(PACKAGES)/deb
	cp -r contrib/packaging/debian $(PACKAGES)/deb/$(DIST)
	printf '%s\n\n  * Built for Slurm %s.\n\n -- %s  %s\n' \
	    'slurm-ddp ($(VERSION)+slurm$(call slurm_release,0)) unstable; urgency=medium' \
	    $(call slurm_release,0) '$(PACKAGER)' "$$(date -R)" >$(PACKAGES)/deb/$(DIST)/debian/changelog
	sed -i 's|@PACKAGER@|$(PACKAGER)|' $(PACKAGES)/deb/$(DIST)/debian/control
	cd $(PACKAGES)/deb/$(DIST) && $(package_env) SLURM_RELEASE=$(call slurm_release,0) \
	    SLURM_NEXT=$(call slurm_release,1) dpkg-buildpackage -b --no-sign \
	    $(if $(SLURM_PREFIX),-Ppkg.slurm-ddp.own-slurm)
	lintian --allow-root --fail-on error,warning $(PACKAGES)/deb/*.changes
	mv $(PACKAGES)/deb/*.deb $(PACKAGES)

# On Debian, rpm's database is empty and cannot satisfy BuildRequires.
rpm: deps-rpm dist
	rm -rf $(PACKAGES)/rpm $(PACKAGES)/*.rpm
	$(package_env) rpmbuild -bb contrib/packaging/slurm-ddp.spec \
	    $(if $(wildcard /etc/debian_version),--nodeps) \
	    -D '_topdir $(PACKAGES)/rpm' -D '_sourcedir $(PACKAGES)' -D 'ddp_version $(VERSION)' \
	    -D 'slurm_release $(call slurm_release,0)' -D 'slurm_next $(call slurm_release,1)' \
	    $(if $(SLURM_PREFIX),-D 'slurm_prefix $(SLURM_PREFIX)')
	mv $(PACKAGES)/rpm/RPMS/*/*.rpm $(PACKAGES)

.PHONY: test-packages
test-packages: deps-test deps-deb deps-rpm
	@TEST_TIMEOUT=600 TEST_FILE_TIMEOUT=1800 $(RUN_TESTS) tests/packages
