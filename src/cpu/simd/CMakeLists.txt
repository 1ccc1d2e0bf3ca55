# Each file here is compiled once for each instruction set, into a namespace of that name, so that formulas can be
# ordinary headers. The objects are linked after the rest of the library and from the oldest set to the newest: where
# several hold the same inline function, the linker keeps the first, which runs wherever the others do.

set(targets portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND targets avx2 avx512)
  set(avx2_flags -march=haswell -maes -mtune=generic)
  set(avx512_flags -march=skylake-avx512 -mtune=generic)
  set(vnni_flags -march=icelake-client -mtune=generic)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# GCC then interleaves independent chains, which the CPU's own scheduler is too small to do for long formulas.
set(is_portable "$<STREQUAL:$<TARGET_PROPERTY:NAME>,opkiln_portable>")
set_source_files_properties(folds_computing.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<NOT:${is_portable}>>:-fschedule-insns;-fsched-pressure>")

function(add_simd_objects target)
  add_library(opkiln_${target} OBJECT ${ARGN})
  target_include_directories(opkiln_${target} PRIVATE ../.. ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(opkiln_${target} PRIVATE HWY_COMPILE_ONLY_STATIC OPKILN_SIMD=${target})
  # Kernels are optimised in every build type. Contraction is off, so that a formula rounds where it says.
  target_compile_options(opkiln_${target} PRIVATE ${${target}_flags} -O2 -ffp-contract=off -fno-fast-math -Wno-psabi)
  set_target_properties(opkiln_${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(opkiln_${target} PRIVATE hwy::hwy)
  target_link_libraries(opkiln PRIVATE $<BUILD_INTERFACE:opkiln_${target}>)
  if(NOT target STREQUAL "portable")
    set_target_properties(opkiln_${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Linting one copy is enough.
  endif()
endfunction()

foreach(target IN LISTS targets)
  add_simd_objects(${target} ${sources})
endforeach()

if("avx512" IN_LIST targets)
  add_simd_objects(vnni tiles_bytes.cpp)
endif()
