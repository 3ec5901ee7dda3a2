# Build with scripts/package rpm. It compiles the portable files, because EL8's own compiler and fmt are too old.
%bcond_without slurm_package
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w9.gzdio

Name:           cgreap
Version:        %{cgreap_version}
Release:        1%{?dist}
Summary:        Gives a Slurm compute node back clean after every job
License:        GPL-2.0-or-later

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

%install
mkdir -p %{buildroot}
cp -a %{staged}/usr %{buildroot}

%preun
if [ "$1" -eq 0 ]; then /usr/sbin/cgreap release --uninstall || :; fi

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
