# Written by fatcc. Include it in a Makefile, or run: make -f THIS_FILE -f Makefile

export PATH := {{bin}}:$(PATH)

# These hold against the Makefile's own values, but not against those on make's command line.
ifneq ($(origin HIPCC),command line)
override HIPCC := {{hipcc:word}}
endif
ifneq ($(origin HIPCONFIG),command line)
override HIPCONFIG := {{hipconfig:word}}
endif

# This make and those that it starts run fatcc for HIPCXX, and for ROCm's compilers by any path.
!escaped-dir _fatcc_file := {{dir}}/compilers.mk
!escaped-dir include $(_fatcc_file)
?escaped-dir include {{escaped-dir}}/compilers.mk
?escaped-dir _fatcc_file := compilers.mk
?escaped-dir export GNUMAKEFLAGS := -I{{escaped-dir}}
export MAKEFILES := $(filter-out $(_fatcc_file),$(MAKEFILES)) $(_fatcc_file)

ifeq ($(origin CC),default)
CC := {{fatcc:word}}
endif
ifeq ($(origin CXX),default)
CXX := {{fatcc++:word}}
endif
?target ifeq ($(origin AR),default)
?target AR := {{target}}-ar
?target endif
?sysroot
?sysroot override HIPCC += --sysroot={{sysroot:word}}
?sysroot override CC += --sysroot={{sysroot:word}}
?sysroot override CXX += --sysroot={{sysroot:word}}

# ccache must ask fatcc what it is, since variables such as HCC_AMDGPU_TARGET change its output.
export CCACHE_COMPILERCHECK := %compiler% --version

%.o: %.hip
	$(HIPCC) $(CPPFLAGS) $(HIPFLAGS) -c $< -o $@
