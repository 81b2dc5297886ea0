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
BuildRequires:  libmicrohttpd-devel
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Provides:       group(nigh)
Provides:       user(nigh-gateway) group(nigh-gateway)

%description
nigh is a job queue for one Linux host. It gives each job the CPU according
to how near its user is to needing the result: work that someone waits for
runs first, work whose user stepped away is frozen, and work that nobody will
read is killed. Every job has a cgroup of its own, and eBPF measures its use.

%prep
%setup -q

%build
%set_build_flags
%make_build %{variables} all manuals

%install
%make_install %{variables}
gzip -9n %{buildroot}%{_mandir}/man?/*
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

%files
%license LICENSE
%doc %{_datadir}/doc/nigh
%dir %{_sysconfdir}/nigh
%config(noreplace) %{_sysconfdir}/nigh/*
%{_bindir}/nigh
%{_prefix}/sbin/nighd
%{_prefix}/libexec/nigh
%{_datadir}/nigh
%{_unitdir}/*
%{_prefix}/lib/systemd/user/*
%{_prefix}/lib/sysusers.d/nigh.conf
%{_prefix}/lib/tmpfiles.d/nigh.conf
%{_datadir}/dbus-1/system.d/*
%{_datadir}/bash-completion/completions/nigh
%{_datadir}/zsh/site-functions/_nigh
%{_mandir}/man?/*

%changelog
* Tue Dec 29 2026 The nigh authors <maintainers@nigh.example> - 0.2.0-1
- See CHANGELOG.md.

* Fri Dec 25 2026 The nigh authors <maintainers@nigh.example> - 0.1.0-1
- First package.
