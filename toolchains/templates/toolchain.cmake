# Written by fatcc. Use it as: cmake --toolchain THIS_FILE

?target set(CMAKE_SYSTEM_NAME Linux)
?target set(CMAKE_SYSTEM_PROCESSOR {{processor}})
?target foreach(_fatcc_language C CXX ASM HIP)
?target   set(CMAKE_${_fatcc_language}_COMPILER_TARGET {{target}})
?target endforeach()
?sysroot set(CMAKE_SYSROOT "{{sysroot}}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(_fatcc_bin "${CMAKE_CURRENT_LIST_DIR}/bin")
get_property(_fatcc_is_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
if(NOT _fatcc_included)
  set(_fatcc_included TRUE)
  list(INSERT CMAKE_PROGRAM_PATH 0 "${_fatcc_bin}")
  # Packages must come from the ROCm that fatcc compiles with.
  execute_process(COMMAND "${_fatcc_bin}/hipconfig" -R OUTPUT_VARIABLE _fatcc_rocm ERROR_QUIET)
  if(_fatcc_rocm AND NOT _fatcc_rocm STREQUAL "/usr")
    list(APPEND CMAKE_PREFIX_PATH "${_fatcc_rocm}")
  endif()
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
    AND NOT "${CMAKE_HIP_PLATFORM}$ENV{HIP_PLATFORM}" MATCHES "nvidia|nvcc|spirv")
  set(CMAKE_HIP_PLATFORM amd)
  set(CMAKE_HIP_COMPILER {{triple-}}fatcc++)
  set(CMAKE_HIP_COMPILER_ROCM_ROOT "${CMAKE_CURRENT_LIST_DIR}")
endif()
if(CMAKE_SYSROOT)
  # CMake links a program to identify the compiler, and leaves out the sysroot.
  set(CMAKE_HIP_COMPILER_ID_TEST_FLAGS_FIRST "-v \"--sysroot=${CMAKE_SYSROOT}\"")
endif()

# Sets RESULT to whether LANGUAGE's compiler is fatcc. Another compiler of HIP draws one warning,
# unless fatcc is its launcher.
function(_fatcc_check_compiler language variable result)
  if(CMAKE_${language}_COMPILER)
    list(GET CMAKE_${language}_COMPILER 0 name)
    find_program(path "${name}" NO_CACHE)
  elseif(NOT "$ENV{${variable}}" STREQUAL "")
    get_filename_component(path "$ENV{${variable}}" PROGRAM PROGRAM_ARGS arguments)
    set(name "${path}")
  endif()
  get_filename_component(real "${path}" REALPATH)
  get_filename_component(fatcc "${_fatcc_bin}/fatcc" REALPATH)
  set(launcher CMAKE_${language}_COMPILER_LAUNCHER)
  set(${result} FALSE PARENT_SCOPE)
  if(real STREQUAL fatcc OR real MATCHES "/fatcc$")
    set(${result} TRUE PARENT_SCOPE)
  elseif(NOT "${CMAKE_HIP_PLATFORM}$ENV{HIP_PLATFORM}" MATCHES "nvidia|nvcc|spirv"
      AND NOT "${${launcher}};$ENV{${launcher}};" MATCHES "(^|[/;])fatcc;"
      AND (name MATCHES "(hipcc|amdclang|/llvm/bin/clang)[+]*$" OR language STREQUAL HIP))
    get_property(has_warned GLOBAL PROPERTY _fatcc_warned_${language})
    if(NOT _fatcc_is_try_compile AND NOT has_warned)
      set_property(GLOBAL PROPERTY _fatcc_warned_${language} TRUE)
      message(WARNING "The ${language} compiler is ${name}, so it runs without fatcc. Leave out "
        "CMAKE_${language}_COMPILER and ${variable}, or name a program in ${_fatcc_bin}.")
    endif()
  endif()
endfunction()

# CMake looks for LLVM's tools beside the compiler, and then takes any release's from PATH.
function(_fatcc_use_tool variable name)
  if(NOT DEFINED _fatcc_llvm)
    execute_process(COMMAND "${_fatcc_bin}/hipconfig" --llvmpath OUTPUT_VARIABLE dir ERROR_QUIET)
    set(_fatcc_llvm "${dir}" CACHE INTERNAL "The directory of the clang behind fatcc")
  endif()
  if(_fatcc_llvm AND EXISTS "${_fatcc_llvm}/${name}" AND NOT ${variable})
    set(${variable} "${_fatcc_llvm}/${name}" CACHE FILEPATH "${name} of the clang behind fatcc")
  endif()
endfunction()

foreach(_fatcc_pair "C;CC" "CXX;CXX" "HIP;HIPCXX")
  list(GET _fatcc_pair 0 _fatcc_language)
  _fatcc_check_compiler(${_fatcc_pair} _fatcc_is_used)
  if(_fatcc_is_used)
    _fatcc_use_tool(CMAKE_${_fatcc_language}_COMPILER_AR llvm-ar)
    _fatcc_use_tool(CMAKE_${_fatcc_language}_COMPILER_RANLIB llvm-ranlib)
    _fatcc_use_tool(CMAKE_${_fatcc_language}_COMPILER_CLANG_SCAN_DEPS clang-scan-deps)
  endif()
  # With GCC for the host, the archiver must be one that reads GCC's bitcode.
  if(_fatcc_is_used AND _fatcc_language STREQUAL CXX)
    _fatcc_use_tool(CMAKE_AR llvm-ar)
    _fatcc_use_tool(CMAKE_RANLIB llvm-ranlib)
    # ROCm 5's hip package looks for clang's files beside the real file of a compiler of this name.
    if("${CMAKE_CXX_COMPILER} $ENV{CXX}" MATCHES "clang[+][+]" AND NOT HIP_CLANG_INCLUDE_PATH)
      execute_process(COMMAND "${_fatcc_bin}/fatcc" -print-resource-dir
        OUTPUT_VARIABLE _fatcc_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
      set(HIP_CLANG_INCLUDE_PATH "${_fatcc_dir}/include" CACHE PATH "The headers of fatcc's clang")
    endif()
  endif()
endforeach()

# FindHIP, which puts the linker's path into a command as it stands.
if(_fatcc_rocm)
  set(HIP_ROOT_DIR "${_fatcc_rocm}" CACHE PATH "Where HIP is installed")
endif()
set(HIP_HIPCC_EXECUTABLE "${_fatcc_bin}/{{triple-}}hipcc")
set(HIP_HIPCONFIG_EXECUTABLE "${_fatcc_bin}/hipconfig")
set(HIP_HIPCC_CMAKE_LINKER_HELPER "\"${_fatcc_bin}/{{triple-}}hipcc_cmake_linker_helper\"")

# Left to itself, FindHIP names the clang in /opt/rocm, or from ROCm 5.7 on stops if there is none.
if(NOT HIP_CLANG_PATH AND NOT DEFINED ENV{HIP_CLANG_PATH} AND NOT _fatcc_is_try_compile)
  execute_process(COMMAND "${_fatcc_bin}/hipconfig" -l OUTPUT_VARIABLE _fatcc_dir ERROR_QUIET)
  # It goes into a command as it stands, too.
  if(_fatcc_dir MATCHES "^[-+./0-9A-Z_a-z]+$")
    set(HIP_CLANG_PATH "${_fatcc_dir}")
  endif()
endif()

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
