# Written by fatcc. Use it as: cmake --toolchain THIS_FILE

?target set(CMAKE_SYSTEM_NAME Linux)
?target set(CMAKE_SYSTEM_PROCESSOR {{processor}})
?target foreach(_fatcc_language C CXX ASM HIP)
?target   set(CMAKE_${_fatcc_language}_COMPILER_TARGET {{target}})
?target endforeach()
?sysroot set(CMAKE_SYSROOT "{{sysroot}}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(_fatcc_bin "${CMAKE_CURRENT_LIST_DIR}/bin")
if(NOT _fatcc_included)
  set(_fatcc_included TRUE)
  list(INSERT CMAKE_PROGRAM_PATH 0 "${_fatcc_bin}")
?prefix   list(APPEND CMAKE_PREFIX_PATH "{{prefix}}")
endif()

# A compiler that the user chose stays.
if(NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  set(CMAKE_C_COMPILER "${_fatcc_bin}/{{triple-}}fatcc")
endif()
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_CXX_COMPILER "${_fatcc_bin}/{{triple-}}fatcc++")
endif()

# The HIP language. The name is bare, since CMake refuses a path with "hipcc" anywhere in it.
if(NOT CMAKE_HIP_COMPILER AND NOT DEFINED ENV{HIPCXX}
    AND NOT "${CMAKE_HIP_PLATFORM}$ENV{HIP_PLATFORM}" MATCHES "nvidia|nvcc")
  set(CMAKE_HIP_PLATFORM amd)
  set(CMAKE_HIP_COMPILER {{triple-}}fatcc++)
  set(CMAKE_HIP_COMPILER_ROCM_ROOT "${CMAKE_CURRENT_LIST_DIR}")
endif()
if(CMAKE_SYSROOT)
  # CMake links a program to identify the compiler, and leaves out the sysroot.
  set(CMAKE_HIP_COMPILER_ID_TEST_FLAGS_FIRST "-v \"--sysroot=${CMAKE_SYSROOT}\"")
endif()

# FindHIP, which puts the linker's path into a command as it stands.
?rocm set(HIP_ROOT_DIR "{{rocm}}" CACHE PATH "Where HIP is installed")
set(HIP_HIPCC_EXECUTABLE "${_fatcc_bin}/{{triple-}}hipcc")
set(HIP_HIPCONFIG_EXECUTABLE "${_fatcc_bin}/hipconfig")
set(HIP_HIPCC_CMAKE_LINKER_HELPER "\"${_fatcc_bin}/{{triple-}}hipcc_cmake_linker_helper\"")

# hip_add_executable links as HIP without enabling the language, and CMake then asks for GPUs.
# FindHIP sets the watched variable just before it adds a target.
if(NOT COMMAND _fatcc_before_find_hip_target)
  macro(_fatcc_before_find_hip_target)
    if(NOT CMAKE_HIP_COMPILER_LOADED AND NOT DEFINED CMAKE_HIP_ARCHITECTURES)
      set(CMAKE_HIP_ARCHITECTURES OFF)
    endif()
  endmacro()
  variable_watch(HIP_C_OR_CXX _fatcc_before_find_hip_target)
endif()

# ccache must ask fatcc what it is, since variables such as HCC_AMDGPU_TARGET change its output.
foreach(_fatcc_language C CXX HIP)
  set(_fatcc_launcher CMAKE_${_fatcc_language}_COMPILER_LAUNCHER)
  if(NOT DEFINED ${_fatcc_launcher} AND DEFINED ENV{${_fatcc_launcher}})
    set(${_fatcc_launcher} "$ENV{${_fatcc_launcher}}" CACHE STRING "Compiler launcher")
  endif()
  if("${${_fatcc_launcher}}" MATCHES "^([^;]*/)?ccache(;|$)")
    set(${_fatcc_launcher} env "CCACHE_COMPILERCHECK=%compiler% --version" ${${_fatcc_launcher}})
  endif()
endforeach()
