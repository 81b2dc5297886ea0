# The targets that install what they need and then build. docs/development.md describes them.

UNIT_SOURCES := $(shell find tests/unit -name 'test_*.c' 2>/dev/null | sort)
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(BUILD)/%)
C_FILES = $(shell find src bpf tests -name '*.[ch]' | sort)
HOST_SOURCES = $(filter-out %.bpf.c %.h,$(C_FILES))
SHELL_FILES = .ci/run tests/slurm/compare $(shell find scripts -type f) $(shell grep -rlE '^.!.*sh$$' packaging examples tests/stores) \
              $(shell find tests -name '*.bats' -o -name '*.bash')

# A make of its own sees the tools that were just installed.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

STRICT := $(if $(CI),-Werror)

# Linked statically, since gcc's shared UBSan ignores log_path beside ASan and the keeper has no stderr.
# gcc 14's ASan stands in for b64_ntop, so the linker would drop the library to which it passes the call.
SANITIZED := BUILD=$(BUILD)/sanitized \
             LDFLAGS='-static-libasan -static-libubsan -Wl,--push-state,--no-as-needed,-lresolv,--pop-state' \
             CFLAGS='-Og -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all $(STRICT)'

# Those that `make test` runs under the sanitizers, chosen to reach most programs. All of them would take too long.
SANITIZED_E2E := arrays bad_input batches calendar changing cron gateway gateway_app jobs large_calls large_changes \
                 progress recovery rude run saved_files services slurm

# What the tests of upgrades begin with. It is the same for every BUILD.
RELEASE := build/release/programs
$(RELEASE):
	scripts/build-release $(@D)
build/release/nigh.deb: | $(RELEASE)
	scripts/build-release $(@D) deb

.PHONY: test test-unit test-e2e test-browser test-sanitized test-vm soak torture demo bench bench-goodput experiment lint format \
        bench-disk bench-disk-here test-vm-here test-limits test-slurm test-fleet fleet-demo unit-programs e2e-programs bench-programs fuzz \
        lint-format lint-web lint-shell lint-includes lint-circles lint-compiler lint-tidy

test:
	@scripts/packages build test browser $(if $(LINT),lint)
	@+$(SUBMAKE) -s $(if $(CI),CFLAGS='-O2 $(STRICT)') e2e-programs $(RELEASE)
	@+$(SUBMAKE) -s $(SANITIZED) unit-programs e2e-programs
	@SANITIZE='$(SANITIZED_E2E)' scripts/run-tests alone:$(BUILD) $(if $(LINT),lint:$(BUILD)) \
	    unit:$(BUILD)/sanitized e2e:$(BUILD) browser:$(BUILD)

test-unit test-e2e: test-%:
	@scripts/packages build test
	@+$(SUBMAKE) -s $*-programs $(if $(filter e2e,$*),$(RELEASE))
	@scripts/run-tests $*:$(BUILD) $(if $(filter e2e,$*),alone:$(BUILD))

test-limits:
	@scripts/packages build test
	@+$(SUBMAKE) -s e2e-programs
	@NIGH_TEST_PATIENCE=$${NIGH_TEST_PATIENCE:-180} NIGH_PROGRAMS=$(BUILD) bats --timing tests/e2e/alone/limits.bats tests/limits

test-slurm:
	@scripts/packages build test slurm
	@+$(SUBMAKE) -s e2e-programs
	@scripts/private-slurm tests/slurm/compare tests/slurm/slow/*.bash tests/slurm/cases/*.bash
	@NIGH_TEST_SLURM_FOLDERS='slow cases' NIGH_TEST_PATIENCE=180 NIGH_PROGRAMS=$(BUILD) \
	    bats --show-output-of-passing-tests tests/e2e/slurm_cases.bats

test-fleet:
	@scripts/packages build test browser network
	@+$(SUBMAKE) -s e2e-programs
	@ONLY='$(ONLY)' scripts/run-tests fleet:$(BUILD)

test-browser:
	@scripts/packages build test browser
	@+$(SUBMAKE) -s e2e-programs
	@scripts/run-tests browser:$(BUILD)

test-sanitized:
	@+$(SUBMAKE) $(SANITIZED) test-unit test-e2e -j1

test-vm:
	@+scripts/for-guest make --no-print-directory test-vm-here ONLY='$(ONLY)'

# The second rpm is there to upgrade to.
test-vm-here:
	@scripts/packages build guest
	@+$(SUBMAKE) -s e2e-programs deb rpm $(RELEASE) build/release/nigh.deb
	@+$(SUBMAKE) -s rpm VERSION=$(VERSION).1
	@rm -rf $(BUILD)/vm && mkdir $(BUILD)/vm
	@cp $(PACKAGES)/nigh_$(VERSION)-1_*.deb $(PACKAGES)/nigh-$(VERSION)-1.*.rpm \
	    $(PACKAGES)/nigh-$(VERSION).1-1.*.rpm $(BUILD)/vm
	@mkdir $(BUILD)/vm/fleet && cp $(PACKAGES)/nigh-fleet_$(VERSION)-1_*.deb $(BUILD)/vm/fleet
	@mkdir $(BUILD)/vm/release && cp build/release/nigh.deb $(BUILD)/vm/release
	@CI=true ONLY='$(ONLY)' scripts/run-tests vm:$(BUILD)

soak:
	@scripts/packages build test
	@+$(SUBMAKE) -s all $(BUILD)/tests/unit/core/test_random_events
	@scripts/soak $(BUILD)

torture:
	@scripts/packages build test torture
	@+$(SUBMAKE) -s e2e-programs
	@NIGH_TORTURE_REQUESTS=10000 NIGH_TORTURE_SERVERS='node python nginx' NIGH_TORTURE_EACH=10 NIGH_PROGRAMS=$(BUILD) \
	    bats --timing tests/e2e/torture.bats

demo:
	@scripts/packages build demo
	@echo 'Building nigh...'
	@+$(SUBMAKE) -s bench-programs
	@scripts/demo $(BUILD)

fleet-demo:
	@scripts/packages build demo fleet
	@echo 'Building nigh...'
	@+$(SUBMAKE) -s all
	@scripts/fleet-demo $(BUILD)

bench:
	@scripts/packages build bench $(if $(filter fleet,$(ONLY)),test slurm)
	@+$(SUBMAKE) -s e2e-programs $(addprefix $(BUILD)/tests/,stopwatch bystanders empty.bpf.o dispatcher standins)
	@scripts/bench $(BUILD) $(ONLY)

bench-disk:
	@+scripts/for-guest make --no-print-directory bench-disk-here

bench-disk-here:
	@scripts/packages build guest
	@+$(SUBMAKE) -s all
	@scripts/bench-disk $(BUILD)

bench-goodput:
	@scripts/packages build bench
	@+$(SUBMAKE) -s bench-programs
	@scripts/bench-goodput $(BUILD)

experiment:
	@scripts/packages build experiment
	@+$(SUBMAKE) -s all $(BUILD)/tests/plot $(BUILD)/tests/berg
	@scripts/experiment $(BUILD) $(ONLY)

FUZZERS := $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 300
FUZZED := BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='-O1 -gline-tables-only -fno-omit-frame-pointer \
          -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
fuzz:
	@scripts/packages build fuzz
	@+$(SUBMAKE) -s $(FUZZED) $(addprefix $(BUILD)/fuzz/tests/fuzz/,$(or $(ONLY),$(FUZZERS)))
	@scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(or $(ONLY),$(FUZZERS))

unit-programs: $(UNIT_TESTS) $(BUILD)/policies
e2e-programs: all $(BUILD)/tests/workload $(BUILD)/tests/subscriber bench-programs
bench-programs: all $(BUILD)/tests/play $(BUILD)/tests/burn $(BUILD)/tests/stretch

# unit_test SOURCE: the other files in its folder are support code.
define unit_test
$(BUILD)/$(1:.c=): $(patsubst %.c,$(BUILD)/obj/%.o,$(1) $(filter-out $(UNIT_SOURCES),$(wildcard $(dir $(1))*.c))) \
                   $(BUILD)/libnigh.a
	@mkdir -p $$(@D)
	$$(LINK) -o $$@ $$(filter %.o,$$^) $(BUILD)/libnigh.a $(LIBS) -lcmocka
endef
$(foreach source,$(UNIT_SOURCES),$(eval $(call unit_test,$(source))))

# A program's tests have all of it but main().
$(foreach program,agent keeper slurm,$(eval $(filter $(BUILD)/tests/unit/$(program)/%,$(UNIT_TESTS)): \
                                      $(filter-out %/main.o,$(call objects,$(program)))))

# Never sanitized: the tests measure what they use.
$(BUILD)/tests/workload: tests/e2e/workload.c
$(BUILD)/tests/burn: tests/bench/burn.c tests/bench/board.h
$(BUILD)/tests/workload $(BUILD)/tests/burn:
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(WARNINGS) -O2 -o $@ $(filter %.c,$^)

$(BUILD)/tests/subscriber: tests/e2e/subscriber.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(WARNINGS) -O2 -o $@ $< -lsystemd

$(BUILD)/tests/standins: LIBS += -lpq
$(BUILD)/tests/play: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/bench/queue_*.c))
$(addprefix $(BUILD)/tests/,play plot berg stopwatch bystanders stretch dispatcher standins): $(BUILD)/tests/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/libnigh.a
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(BUILD)/libnigh.a $(LIBS)

$(BUILD)/tests/empty.bpf.o: tests/bench/empty.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

$(BUILD)/tests/fuzz/calendar: $(filter-out %/main.o,$(call objects,calendar))
$(BUILD)/tests/fuzz/wire: $(BUILD)/obj/tests/fuzz/http.o $(BUILD)/embedded.o \
                          $(filter-out %/main.o %/server.o %/call.o %/job_waits.o,$(call objects,gateway))
$(addprefix $(BUILD)/tests/fuzz/,$(FUZZERS)): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/tests/fuzz/fuzz.o \
                                                          $(BUILD)/libnigh.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(BUILD)/libnigh.a $(LIBS)

# In CI the sanitized objects are made with -Werror, so nothing is compiled again.
lint:
	@scripts/packages build test lint
	@+$(SUBMAKE) -s -k -Otarget $(if $(CI),$(SANITIZED),BUILD=$(BUILD)/lint CFLAGS=-Werror) \
	    lint-format lint-web lint-shell lint-includes lint-circles lint-compiler lint-tidy
	@echo 'No findings.'

format:
	clang-format -i $(C_FILES)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

# Following a test's `source` would analyse the harness again for each file, which is nine tenths of the time. Without
# that, it cannot tell which variables the harness uses.
lint-shell:
	shellcheck --external-sources --source-path=SCRIPTDIR $(filter-out %.bats,$(SHELL_FILES))
	printf '%s\n' $(filter %.bats,$(SHELL_FILES)) | xargs -n 40 shellcheck --exclude=SC1091,SC2034,SC2153

lint-web:
	tsc --allowJs --checkJs --strict --noEmit --target es2022 --moduleResolution node web/*.js

lint-includes:
	scripts/check-includes
	scripts/check-links

lint-circles: $(call objects,agent)
	scripts/check-circles $(BUILD)

lint-compiler: $(HOST_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(CLANG) $(BPF_FLAGS) -Werror -fsyntax-only $(wildcard bpf/*.bpf.c)

# The object stands for the source and all that it includes, so an unchanged file is not checked again.
ANALYZER_NODES ?= 8000
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
lint-tidy: $(HOST_SOURCES:%.c=$(BUILD)/obj/%.tidy)
$(BUILD)/obj/%.tidy: $(BUILD)/obj/%.o .clang-tidy
	clang-tidy --quiet $*.c -- $(SOURCE_FLAGS) -fno-caret-diagnostics $(ANALYZER_BUDGET)
	@touch $@
