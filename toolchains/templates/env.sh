# shellcheck shell=sh
# Written by fatcc. Read it into a shell with: . THIS_FILE

export PATH={{bin:word}}:"$PATH"
export CMAKE_TOOLCHAIN_FILE={{dir:word}}/toolchain.cmake

# A Makefile may name ROCm's compilers by their paths.
!escaped-dir export MAKEFILES={{dir:word}}/compilers.mk"${MAKEFILES:+ $MAKEFILES}"
?escaped-dir export MAKEFILES="compilers.mk${MAKEFILES:+ $MAKEFILES}"
?escaped-dir export GNUMAKEFLAGS=-I{{escaped-dir:word}}"${GNUMAKEFLAGS:+ $GNUMAKEFLAGS}"

# PyTorch would otherwise look for ROCm two directories above the real fatcc.
if _fatcc_rocm=$({{hipconfig:word}} --rocmpath 2>/dev/null); then
    export ROCM_HOME="$_fatcc_rocm"
fi
unset _fatcc_rocm
export PYTORCH_NVCC={{triple-}}hipcc

# ccache must ask fatcc what it is, since variables such as HCC_AMDGPU_TARGET change its output.
export CCACHE_COMPILERCHECK='%compiler% --version'
