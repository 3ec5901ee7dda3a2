# Build with scripts/package rpm. Add "--without libcgroup" where the distribution has none, as on EL9.
%bcond_without libcgroup
%{!?slurm_release: %global slurm_release %(rpm -q --qf '%%{VERSION}' slurm-devel | grep -oE '^[0-9]+[.][0-9]+' || echo 0.0)}

Name:           cgreap
Version:        0.1.0
Release:        1%{?dist}
Summary:        Gives a Slurm compute node back clean after every job
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  cmake >= 3.18, make, gcc-c++ >= 10, libstdc++-static, fmt-devel, json-devel, slurm-devel
%if %{with libcgroup}
BuildRequires:  libcgroup-devel
%endif

%description
Kills what a dead job has left running, reclaims its page cache and removes its
cgroups. Sweeps old leaks, and explains stuck tasks, OOM verdicts, escapes and
stale GRES. It works with any Slurm release from 20.11 on.

%package -n spank-cgreap
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        SPANK plugin of cgreap, for Slurm %{slurm_release}
Requires:       cgreap >= %{version}, slurm >= %{slurm_release}
Conflicts:      slurm >= %{slurm_release}.999

%description -n spank-cgreap
Records each step's cgroups, keeps a job's memory in reach until the job ends,
and then runs cgreap. It does nothing until plugstack.conf names it.

%prep
%setup -q

%build
cmake -S . -B obj -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} -DCMAKE_CXX_FLAGS="%{optflags}" \
    -DBUILD_TESTING=OFF -DCGREAP_LIBCGROUP=%{with libcgroup}
cmake --build obj %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install obj

%preun
if [ "$1" -eq 0 ]; then %{_sbindir}/cgreap release --uninstall || :; fi

# Only once the plugin is gone can no new step place a hold.
%postun -n spank-cgreap
if [ "$1" -eq 0 ] && [ -x %{_sbindir}/cgreap ]; then %{_sbindir}/cgreap release || :; fi

%files
%license LICENSE
%doc README.md docs/*.md
%{_sbindir}/cgreap*
%{_prefix}/lib/systemd/system/cgreap-health.*
%dir %{_datadir}/cgreap
%{_datadir}/cgreap/cgreap.*
%{_datadir}/cgreap/outcome-*
%{_datadir}/bash-completion/completions/cgreap
%{_mandir}/man5/cgreap.conf.5*
%{_mandir}/man8/cgreap.8*

%files -n spank-cgreap
%{_libdir}/cgreap
%{_datadir}/cgreap/plugstack.conf.example
%{_mandir}/man8/spank_cgreap.8*
