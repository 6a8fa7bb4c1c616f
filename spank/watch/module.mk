# The stack reader, behind inspection.h and tripwire.h. It also needs spank/base.

STACK_OBJECTS := $(call objects,$(wildcard spank/watch/stack/*.c))
STACK_LIBS = $(shell pkg-config --libs libdw libelf)
$(STACK_OBJECTS): MODULE_CFLAGS = -fstack-protector-strong $(shell pkg-config --cflags libdw)

-include spank/watch/program.mk
