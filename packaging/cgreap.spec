# There are two ways to build:
#   rpmbuild -tb cgreap-VERSION.tar.gz   with this machine's own compiler and libraries. For a Slurm that no package
#                                        has installed, add --define 'slurm_prefix /opt/slurm'.
#   scripts/package rpm                  from portable files that it has put into the folder "staged". This is for
#                                        machines such as EL8, whose compiler and fmt are too old.
%if %{defined slurm_prefix}
%bcond_with slurm_package
%else
%bcond_without slurm_package
%endif
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w9.gzdio

%if %{undefined slurm_release}
# The plugin loads only into the Slurm release whose headers it is built with.
%global slurm_headers %{?slurm_prefix}%{!?slurm_prefix:/usr}/include
%global slurm_number %(cat %{slurm_headers}/slurm/slurm*.h 2>/dev/null | sed -n 's/^#define SLURM_VERSION_NUMBER *//p')
%global slurm_release %(number='%{slurm_number}'; printf '%%d.%%02d' $((${number:-0} >> 16)) $((${number:-0} >> 8 & 255)))
%endif

Name:           cgreap
Version:        0.3.0
Release:        1%{?dist}
Summary:        Gives a Slurm compute node back clean after every job
License:        GPL-2.0-or-later
%if %{undefined staged}
Source0:        cgreap-%{version}.tar.gz
BuildRequires:  cmake, make, gcc-c++, libstdc++-static, fmt-devel >= 7, json-devel
%if %{with slurm_package}
BuildRequires:  (slurm-devel or slurm-devel-ohpc)
%endif
%endif

%description
Kills what a dead job has left running, reclaims its page cache and removes its
cgroups. Sweeps old leaks, and explains stuck tasks, OOM verdicts, escapes and
stale GRES. It works with any Slurm release from 20.11 on.

%package -n spank-cgreap
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        SPANK plugin of cgreap, for Slurm %{slurm_release}
Requires:       cgreap >= %{version}
%if %{with slurm_package}
# SchedMD and EPEL call the package slurm, and OpenHPC calls it slurm-ohpc.
Requires:       (slurm >= %{slurm_release} or slurm-ohpc >= %{slurm_release})
Conflicts:      slurm >= %{slurm_release}.999, slurm-ohpc >= %{slurm_release}.999
%endif

%description -n spank-cgreap
Records each step's cgroups, keeps a job's memory in reach until the job ends,
and then runs cgreap. It does nothing until plugstack.conf names it.

%if %{defined staged}
%install
mkdir -p %{buildroot}
cp -a %{staged}/usr %{buildroot}
%else
%prep
%setup -q

%build
%{?set_build_flags}
cmake -S . -B build -DBUILD_TESTING=OFF -DSLURM_PREFIX=%{?slurm_prefix} -DSLURM_INCLUDE_DIR=%{slurm_headers} \
      -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_INSTALL_LIBDIR=lib64 -DCMAKE_INSTALL_SBINDIR=sbin
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build --strip
install -D -m 644 -t %{buildroot}/usr/share/doc/cgreap LICENSE README.md CHANGELOG.md docs/*.md
%endif

%preun
if [ "$1" -eq 0 ]; then
    if [ -d /run/systemd/system ]; then systemctl disable --now cgreap-health.timer || :; fi
    /usr/sbin/cgreap release --uninstall || :
fi

# Only once the plugin is gone can no new step place a hold.
%postun -n spank-cgreap
if [ "$1" -eq 0 ] && [ -x /usr/sbin/cgreap ]; then /usr/sbin/cgreap release || :; fi

%files
/usr/sbin/cgreap*
/usr/lib/systemd/system/cgreap-health.*
%dir /usr/share/cgreap
/usr/share/cgreap/cgreap.*
/usr/share/cgreap/outcome-*
/usr/share/bash-completion/completions/cgreap
%doc /usr/share/doc/cgreap
%doc /usr/share/man/man5/cgreap.conf.5
%doc /usr/share/man/man8/cgreap.8

%files -n spank-cgreap
/usr/lib64/cgreap
/usr/share/cgreap/plugstack.conf.example
%doc /usr/share/man/man8/spank_cgreap.8
