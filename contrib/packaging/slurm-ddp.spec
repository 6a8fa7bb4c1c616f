# Built by `make rpm`, which defines ddp_version, slurm_release, slurm_next and, for a Slurm
# installed from source, slurm_prefix.
%global settings PREFIX=%{_prefix} LIBDIR=%{_libdir} RPATH= %{?slurm_prefix:SLURM_PREFIX=%{slurm_prefix}}

Name:           slurm-ddp
Version:        %{ddp_version}
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        Distributed training under Slurm
License:        LicenseRef-None
Source0:        %{name}-%{version}.tar.gz
BuildRequires:  gcc make pkgconfig(ucx) pkgconfig(nettle) pkgconfig(pmix) openblas-devel zlib-devel jansson-devel
BuildRequires:  pkgconfig(libdw)
%{!?slurm_prefix:BuildRequires: slurm-devel}

%description
srun --ddp starts distributed training with nothing else to set up.

%package plugin
Summary:        Slurm plugin that sets up distributed training
%{!?slurm_prefix:Requires: slurm >= %{slurm_release}, slurm < %{slurm_next}}

%description plugin
Adds --ddp to srun, sbatch and salloc. It loads only into Slurm %{slurm_release}.

%package -n libcoll
Summary:        Collective communication for distributed training

%description -n libcoll
Allreduce and the other collectives on host memory, over shared memory and UCX.

%package -n libcoll-devel
Summary:        Header and manual for libcoll
Requires:       libcoll%{?_isa} = %{version}-%{release}

%description -n libcoll-devel
The header, pkg-config file and manual for building programs with libcoll.

%package tools
Summary:        Trainer, preflight check and job templates for srun --ddp
Requires:       libcoll%{?_isa} = %{version}-%{release}

%description tools
The reference trainer ddp-mlp, the preflight ddp-check, the benchmark coll-bench,
and sbatch templates.

%prep
%setup -q

%build
%set_build_flags
%make_build %{settings}

%install
%make_install %{settings}
install -D -t %{buildroot}%{_libexecdir}/slurm-ddp contrib/packaging/disable-plugin
# rpm finds dependencies only in executable files.
find %{buildroot}%{_libdir} -type f -name '*.so*' -exec chmod 755 {} +

%preun plugin
if [ "$1" = 0 ]; then
    %{_libexecdir}/slurm-ddp/disable-plugin %{_libdir}/slurm/spank_ddp.so \
        %{_datadir}/slurm-ddp/ddp.conf /etc/slurm %{?slurm_prefix:%{slurm_prefix}/etc}
fi

%files plugin
%{_libdir}/slurm/spank_ddp.so
%{_libexecdir}/slurm-ddp
%{_libdir}/slurm-ddp
%{_bindir}/ddp-ray
%{_mandir}/man1/ddp-ray.1*
%{_bindir}/ddp-retry
%{_mandir}/man1/ddp-retry.1*
%{_bindir}/ddp-run
%{_bindir}/ddp-stacks
%{_mandir}/man1/ddp-stacks.1*
%dir %{_datadir}/slurm-ddp
%{_datadir}/slurm-ddp/ddp.conf
%{_mandir}/man1/ddp-run.1*
%{_mandir}/man8/*

%files -n libcoll
%{_libdir}/libcoll.so.*

%files -n libcoll-devel
%{_includedir}/coll.h
%{_libdir}/libcoll.so
%{_libdir}/pkgconfig/coll.pc
%{_mandir}/man3/*

%files tools
%{_bindir}/ddp-mlp
%{_bindir}/ddp-check
%{_bindir}/coll-bench
%dir %{_datadir}/slurm-ddp
%{_datadir}/slurm-ddp/sbatch
%{_datadir}/slurm-ddp/allreduce.c
%{_datadir}/slurm-ddp/run_parallel_training.sh
%{_mandir}/man1/ddp-mlp.1*
%{_mandir}/man1/ddp-check.1*
%{_mandir}/man1/coll-bench.1*
