# git archive --prefix=sledger-1.0.0/ -o sledger-1.0.0.tar.gz HEAD && rpmbuild -tb sledger-1.0.0.tar.gz
# For a Slurm that is not from packages, add: --define 'slurm_prefix /opt/slurm'
# For more of CMake's options: --define 'cmake_options -DSLURM_CONFIG_DIR=/etc/slurm'

Name:           sledger
Version:        1.0.0
Release:        1%{?dist}
Summary:        Independent ledger of a Slurm controller's memory and GRES
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make cmake >= 3.16 scdoc systemd-rpm-macros libev-devel munge-devel
BuildRequires:  pkgconfig(glib-2.0) >= 2.56 pkgconfig(jansson) pkgconfig(libarchive) pkgconfig(libcurl)
BuildRequires:  pkgconfig(libedit) pkgconfig(libmicrohttpd) pkgconfig(libsystemd) pkgconfig(smartcols) pkgconfig(sqlite3)
%{!?slurm_prefix:BuildRequires: slurm-devel}
Recommends:     bubblewrap

# Only the probe needs libslurm. Slurm must be upgradable without removing sledger.
%global __requires_exclude ^libslurm\\.so
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

%description
slurmctld can release a job twice or forget one, and then oversubscribes the
node or gives one GPU to two jobs. sledger follows the controller, keeps its
own ledger, and reports or corrects the drift as it happens. It also finds
stuck jobs, explains why a job waits, tries a reconfigure before you make it,
reads old logs, and tells which job accounting records are false.

%prep
%setup -q

%build
%{?set_build_flags}
cmake -B build -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBEXECDIR=%{_libexecdir} \
    -DSYSTEMD_UNIT_DIR=%{_unitdir} %{?slurm_prefix:-DSLURM_PREFIX=%{slurm_prefix}} %{?cmake_options}
cmake --build build %{?_smp_mflags}

%install
# The probe finds such a Slurm's library by its RUNPATH. This lets rpm's check accept any absolute one.
%{?slurm_prefix:export QA_RPATHS=3}
DESTDIR=%{buildroot} cmake --install build

%post
%{?systemd_post:%systemd_post sledgerd.service}

%preun
%{?systemd_preun:%systemd_preun sledgerd.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart sledgerd.service}

%files
%license LICENSE
%{_bindir}/sledger
%{_prefix}/sbin/sledgerd
%{_libexecdir}/sledger
%{_unitdir}/sledgerd.service
%{_datadir}/sledger
%{_datadir}/bash-completion/completions/sledger
%doc %{_datadir}/doc/sledger
%{_mandir}/man?/sledger*
