# `make lint [FILES=...]`, for files or folders. A stamp per file makes a second run check only what changed.

FILES ?= $(wildcard .ci contrib examples libcoll spank tests)
with_shebang = $(shell awk 'FNR == 1 && /^\043!.*$(1)/ {print FILENAME} {nextfile}' $(lint_files) </dev/null)
stamps = $(patsubst %,$(BUILD)/lint/%.$(1),$(sort $(2)))

.PHONY: lint lint-files
lint:
	@$(MAKE) -s -k -O $(PARALLEL) lint-files

ifeq ($(MAKECMDGOALS),lint-files)
lint_files := $(shell find $(FILES) -type f -not -path '*/build/*' -not -path '*/__pycache__/*')
shell_files := $(filter %.sh %.bash %.bats,$(lint_files)) $(call with_shebang,[\/ ](ba)?sh)
python_files := $(filter %.py,$(lint_files)) $(call with_shebang,python)
typed_files := $(filter-out tests/%,$(python_files))
tidy_flags := $(BASE_CFLAGS) $(CPPFLAGS) $(LINT_CFLAGS)

.PHONY: lint-includes
lint-includes:
	.ci/check-includes

lint-files: lint-includes $(call stamps,mypy,$(dir $(typed_files))) \
    $(call stamps,format,$(filter %.c %.h %.cc,$(lint_files))) \
    $(call stamps,tidy,$(filter %.c,$(lint_files))) \
    $(call stamps,shellcheck,$(shell_files)) $(call stamps,flake8,$(python_files))

stamp = mkdir -p $(@D) && touch $@

$(BUILD)/lint/%.format: % .clang-format
	clang-format --dry-run --Werror $<
	$(stamp)

# Without carets, clang does not print its count of warnings hidden in system headers.
$(BUILD)/lint/%.tidy: % .clang-tidy
	clang-tidy --quiet $< -- $(tidy_flags) -fno-caret-diagnostics \
	    $(ANALYZER_NODES:%=-Xclang -analyzer-config -Xclang max-nodes=%)
	$(stamp)
	$(CC) $(tidy_flags) -MM -MP -MT $@ -MF $@.d $<

$(BUILD)/lint/%.shellcheck: % .shellcheckrc
	shellcheck $<
	$(stamp)

$(BUILD)/lint/%.flake8: % .flake8
	flake8 $<
	$(stamp)

# A folder at a time, since scripts in different folders may share a name. They take turns, so that
# only the first has to read PyTorch's types.
$(BUILD)/lint/%/.mypy: $(typed_files)
	mkdir -p $(BUILD)/lint
	flock $(BUILD)/lint mypy --strict --no-error-summary --scripts-are-modules \
	    --cache-dir $(BUILD)/lint/mypy-cache \
	    $(foreach file,$(sort $^),$(if $(filter $*/,$(dir $(file))),$(file)))
	$(stamp)

-include $(call stamps,tidy.d,$(filter %.c,$(lint_files)))
endif
