CONTROL_CHECKS := $(addprefix $(BUILD)/tests/,judge_test ballot_test mailbox_test view_test wireup_test control_test \
    control_message_fuzz wireup_fuzz)
$(CONTROL_CHECKS): $(COLL_ARCHIVE)
$(CONTROL_CHECKS): MODULE_LIBS = $(COLL_LIBS)

TSAN_TESTS += tests/unit/control_test.c
