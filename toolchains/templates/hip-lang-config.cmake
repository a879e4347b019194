# Written by fatcc. It stands in for ROCm's hip-lang package, which enable_language(HIP) loads.
# fatcc finds the headers and the runtime itself, so this names no directory.

if(NOT TARGET hip-lang::device)
  add_library(hip-lang::amdhip64 INTERFACE IMPORTED)
  set_target_properties(hip-lang::amdhip64 PROPERTIES INTERFACE_LINK_LIBRARIES amdhip64)

  add_library(hip-lang::host INTERFACE IMPORTED)
  set_target_properties(hip-lang::host PROPERTIES INTERFACE_LINK_LIBRARIES hip-lang::amdhip64)

  add_library(hip-lang::device INTERFACE IMPORTED)
  set_target_properties(hip-lang::device PROPERTIES
    INTERFACE_COMPILE_DEFINITIONS "$<$<COMPILE_LANGUAGE:HIP>:__HIP_ROCclr__=1>"
    INTERFACE_LINK_LIBRARIES hip-lang::host
    INTERFACE_LINK_OPTIONS "$<$<LINK_LANGUAGE:HIP>:--hip-link>")
endif()

set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
