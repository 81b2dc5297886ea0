# Installing and packaging. docs/administration.md describes the targets.

PREFIX ?= /usr/local
# Under a prefix that the system does not search, nothing is written outside that prefix.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
# The bus does not look in /usr/local.
DBUSDIR ?= $(if $(filter /usr,$(PREFIX)),/usr/share,$(SYSCONFDIR))/dbus-1/system.d

MANUALS := $(addprefix $(BUILD)/man/,nigh.1 nighd.8 nigh-fleet.8 nighd.conf.5 nigh-policy.5)
COMPLETIONS := $(addprefix $(BUILD)/completions/nigh.,bash zsh)
PACKAGES := $(BUILD)/packages

.PHONY: manuals install uninstall deb rpm lint-packages always

# Another VERSION recompiles only the files that print it.
$(patsubst %.c,$(BUILD)/obj/%.o,$(shell grep -rl --include='*.c' NIGH_VERSION src)): $(BUILD)/version
$(BUILD)/version: always
	@mkdir -p $(@D)
	@echo '$(VERSION)' | cmp -s - $@ || echo '$(VERSION)' >$@

manuals: $(MANUALS) $(COMPLETIONS)

$(BUILD)/man/nigh.1: $(BUILD)/nigh $(BUILD)/nigh-sim $(BUILD)/nigh-plan $(BUILD)/nigh-top $(BUILD)/nigh-doctor $(BUILD)/nigh-calendar packaging/man/nigh.md
$(BUILD)/man/nighd.8: $(BUILD)/nighd packaging/man/nighd.md
$(BUILD)/man/nigh-fleet.8: $(BUILD)/nigh-fleet packaging/man/nigh-fleet.md
$(BUILD)/man/nighd.conf.5: docs/configuration.md
$(BUILD)/man/nigh-policy.5: docs/policies.md
$(MANUALS): packaging/generate $(BUILD)/version
$(COMPLETIONS): packaging/generate $(wildcard packaging/completions/*) \
                $(BUILD)/nigh $(BUILD)/nigh-sim $(BUILD)/nigh-plan $(BUILD)/nigh-top $(BUILD)/nigh-calendar $(BUILD)/nigh-doctor
$(MANUALS) $(COMPLETIONS):
	@mkdir -p $(@D)
	packaging/generate $(BUILD) $(@F) >$@

install: all manuals
install uninstall:
	@BUILD='$(BUILD)' PROGRAMS='$(PROGRAMS)' MANUALS='$(MANUALS)' DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' \
	    SLURM_COMMANDS='$(SLURM_COMMANDS)' \
	    SYSCONFDIR='$(SYSCONFDIR)' UNITDIR='$(UNITDIR)' DBUSDIR='$(DBUSDIR)' packaging/install $@

deb rpm:
	@scripts/packages build $@
	@packaging/build $@ '$(VERSION)' $(PACKAGES)

lint-packages:
	@scripts/packages build test deb rpm lint-packages
	@packaging/build deb '$(VERSION)' $(PACKAGES)
	@packaging/build rpm '$(VERSION)' $(PACKAGES)
	lintian --fail-on error $(foreach name,nigh nigh-fleet,$(PACKAGES)/$(name)_$(VERSION)-1_*.deb)
	rpmlint --rpmlintrc packaging/rpmlintrc $(foreach name,nigh nigh-fleet,$(PACKAGES)/$(name)-$(VERSION)-1.*.rpm)
	bats tests/packaging
