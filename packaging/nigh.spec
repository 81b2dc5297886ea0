# `make rpm` sets the version, and keeps the objects outside the unpacked sources.
%{!?objects:%global objects build}
%{!?_unitdir:%global _unitdir %{_prefix}/lib/systemd/system}
%global variables BUILD=%{objects} VERSION=%{version} PREFIX=%{_prefix} UNITDIR=%{_unitdir}

Name:           nigh
Version:        0
Release:        1%{?dist}
Summary:        Job scheduler that follows how soon each result is needed
License:        MIT
Group:          System/Daemons
Packager:       The nigh authors <maintainers@nigh.example>
Source0:        nigh-%{version}.tar.gz

BuildRequires:  gcc make gawk findutils diffutils lowdown clang bpftool kernel-headers
BuildRequires:  libical-devel cminpack-devel libicu-devel
BuildRequires:  systemd-devel jansson-devel sqlite-devel nettle-devel libbpf-devel
BuildRequires:  ncurses-devel
BuildRequires:  libmicrohttpd-devel libpq-devel
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Provides:       group(nigh)
Provides:       user(nigh-gateway) group(nigh-gateway)

%description
nigh is a job queue for Linux hosts. It gives each job the CPU according
to how near its user is to needing the result: work that someone waits for
runs first, work whose user stepped away is frozen, and work that nobody will
read is killed. Every job has a cgroup of its own, and eBPF measures its use.

%package fleet
Summary:        One nigh queue for several hosts, kept in PostgreSQL
Group:          System/Daemons
Requires:       nigh = %{version}-%{release}
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Provides:       user(nigh-fleet) group(nigh-fleet)

%description fleet
nigh-fleet connects a host's nigh agent to a PostgreSQL database, through
which several hosts share one queue. It runs without privileges, and does
nothing until the host has joined a fleet.

%prep
%setup -q

%build
%set_build_flags
%make_build %{variables} all manuals

%install
%make_install %{variables}
gzip -9n %{buildroot}%{_mandir}/man?/*
# With an exclusion instead, this package would still get nigh-fleet's build id.
find %{buildroot}%{_prefix}/libexec/nigh -mindepth 1 -maxdepth 1 ! -name nigh-fleet -printf '%{_prefix}/libexec/nigh/%%f\n' >programs
# Where rpm makes no package of debugging data, it does not strip either.
%if ! 0%{?_enable_debug_packages}
strip %{buildroot}%{_prefix}/libexec/nigh/nigh*
%endif

# These are spelled out, so that the package is the same when built where systemd's macros are missing.
%post
systemd-sysusers nigh.conf || :
systemd-tmpfiles --create nigh.conf || :
if [ "$1" -eq 1 ]; then
    systemctl --no-reload preset nighd.socket nighd.service || :
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable nighd.socket nighd.service nigh-gateway.service || :
    %{_prefix}/libexec/nigh/stop-units || :
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -eq 0 ] || %{_prefix}/libexec/nigh/restart-units || :
fi

# The agent looks for nigh-fleet's account when it starts. Its jobs go on.
%post fleet
systemd-sysusers nigh-fleet.conf || :
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -ne 1 ] || systemctl try-restart nighd.service || :
fi

%preun fleet
if [ "$1" -eq 0 ]; then
    systemctl --no-reload disable nigh-fleet.service || :
    [ ! -d /run/systemd/system ] || systemctl stop nigh-fleet.service || :
fi

%postun fleet
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -eq 0 ] || systemctl try-restart nigh-fleet.service || :
fi

%files -f programs
%license LICENSE
%doc %{_datadir}/doc/nigh
%dir %{_sysconfdir}/nigh
%config(noreplace) %{_sysconfdir}/nigh/*
%{_bindir}/nigh
%{_prefix}/sbin/nighd
%dir %{_prefix}/libexec/nigh
%{_datadir}/nigh
%{_unitdir}/*
%{_prefix}/lib/systemd/user/*
%{_prefix}/lib/sysusers.d/nigh.conf
%{_prefix}/lib/tmpfiles.d/nigh.conf
%{_datadir}/dbus-1/system.d/*
%{_datadir}/bash-completion/completions/nigh
%{_datadir}/zsh/site-functions/_nigh
%{_mandir}/man?/*
%exclude %{_unitdir}/nigh-fleet.service
%exclude %{_mandir}/man8/nigh-fleet.8*

%files fleet
%license LICENSE
%{_prefix}/libexec/nigh/nigh-fleet
%{_unitdir}/nigh-fleet.service
%{_prefix}/lib/sysusers.d/nigh-fleet.conf
%{_mandir}/man8/nigh-fleet.8*

%changelog
* Tue Dec 29 2026 The nigh authors <maintainers@nigh.example> - 0.2.0-1
- See CHANGELOG.md.

* Fri Dec 25 2026 The nigh authors <maintainers@nigh.example> - 0.1.0-1
- First package.
