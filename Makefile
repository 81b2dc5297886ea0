# `make` builds into build/ and installs nothing. docs/development.md lists the other targets.

VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(shell scripts/find-bpftool || echo bpftool)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
            -Wno-unused-parameter -Wno-missing-field-initializers
SOURCE_FLAGS := -std=gnu17 -D_GNU_SOURCE -DNIGH_VERSION='"$(VERSION)"' -Isrc -Ibpf -isystem $(BUILD)/bpf
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) -ffunction-sections -fdata-sections -fno-math-errno \
          $(CPPFLAGS) $(CFLAGS) -MD -MP
LINK = $(CC) $(CFLAGS) -Wl,--as-needed,--gc-sections $(LDFLAGS)

# Each program keeps only the libraries that it calls.
LAYERS := base core plan dispatch format analysis host store api
LIBS := -lsystemd -lmicrohttpd -ljansson -lsqlite3 -lnettle -lbpf -lical -lcminpack -licui18n -licuuc -lncursesw -ltinfo -lresolv -lm

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(foreach dir,$(1),src/$(dir)/*.c src/$(dir)/*/*.c)))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all:

# program NAME, FOLDER
define program
PROGRAMS += $(1)
all: $(BUILD)/$(1)
$(BUILD)/$(1): $(call objects,$(2)) $(BUILD)/libnigh.a
	$$(LINK) -o $$@ $$^ $$(LIBS)
endef
$(eval $(call program,nigh,cli))
$(eval $(call program,nighd,agent))
$(eval $(call program,nigh-keeper,keeper))
$(eval $(call program,nigh-setup,setup))
$(eval $(call program,nigh-result,result))
$(eval $(call program,nigh-groups,groups))
$(eval $(call program,nigh-doctor,doctor))
$(eval $(call program,nigh-policy,policy))
$(eval $(call program,nigh-backup,backup))
$(eval $(call program,nigh-sim,sim))
$(eval $(call program,nigh-plan,planner))
$(eval $(call program,nigh-top,top))
$(eval $(call program,nigh-calendar,calendar))
$(eval $(call program,nigh-gateway,gateway))
$(eval $(call program,nigh-slurm,slurm))
$(eval $(call program,nigh-fleet,fleet))

# Slurm's commands have a folder of their own, for those who want them on their PATH.
SLURM_COMMANDS := sbatch srun squeue scancel sacct sacctmgr scontrol sinfo
all: $(addprefix $(BUILD)/slurm/,$(SLURM_COMMANDS))
$(BUILD)/slurm/%: | $(BUILD)/nigh-slurm
	@mkdir -p $(@D)
	ln -sfn ../nigh-slurm $@

# nigh must start quickly, so a command that needs another library has to be a program of its own.
$(BUILD)/nigh $(BUILD)/nigh-slurm: LIBS := -ljansson -lresolv

# Each job is cloned from the keeper, so it links nothing but libc. It binds its symbols at the start, or each
# child would look up again those that only children call.
$(BUILD)/nigh-keeper: LIBS :=
$(BUILD)/nigh-keeper: LINK += -Wl,-z,now

# The folder is listed so that a file's removal counts as a change.
EMBEDDED := src/gateway/openapi.json $(sort $(wildcard web/*.*))
$(BUILD)/nigh-gateway: $(BUILD)/embedded.o
$(BUILD)/embedded.o: scripts/embed src/base/embedded.h $(EMBEDDED) $(wildcard web)
	@mkdir -p $(@D)
	scripts/embed $(EMBEDDED) >$(@:.o=.c)
	$(COMPILE) -c -o $@ $(@:.o=.c)

# Only nigh-fleet links libpq. It carries the schema, whose files are run in the order of their names.
SOURCE_FLAGS += -isystem /usr/include/postgresql
SCHEMA := $(sort $(wildcard src/fleet/sql/*.sql))
$(BUILD)/nigh-fleet: LIBS += -lpq
$(BUILD)/nigh-fleet: $(BUILD)/schema.o
$(BUILD)/schema.o: scripts/embed src/base/embedded.h $(SCHEMA) src/fleet/sql
	@mkdir -p $(@D)
	scripts/embed $(SCHEMA) >$(@:.o=.c)
	$(COMPILE) -c -o $@ $(@:.o=.c)

# The programs look for each other and for the policies beside themselves.
all: $(BUILD)/policies
$(BUILD)/policies:
	@mkdir -p $(@D)
	ln -sfnr policies $@

$(BUILD)/libnigh.a: $(call objects,$(LAYERS))
	@rm -f $@
	$(AR) rcs $@ $^

SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/bpf/%.skel.h,$(wildcard bpf/*.bpf.c))
$(call objects,setup): | $(SKELETONS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

BPF_FLAGS = -target bpf -O2 -g -Wall -Ibpf -idirafter /usr/include/$(shell $(CC) -print-multiarch)
$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $(@:.o=.full.o) $<
	$(BPFTOOL) gen object $@ $(@:.o=.full.o)

$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

clean:
	rm -rf $(BUILD)

include packaging/install.mk
-include tests/tests.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
