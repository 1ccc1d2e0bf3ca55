cmake_minimum_required(VERSION 3.24)
project(opkiln VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "ONNX operator kernels for any GPU and any CPU")

option(OPKILN_DEVELOPER "Build the tests and benchmarks" OFF)
option(OPKILN_COMMAND "Build the opkiln command" ${PROJECT_IS_TOP_LEVEL})
option(OPKILN_PYTHON "Build the Python package" ${OPKILN_DEVELOPER})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# The wheel and the archive have the flags that were tested and measured, and so share ./dev's objects in ccache.
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
endif()

include(cmake/provision.cmake)
include(cmake/dependencies.cmake)
include(cmake/bundle.cmake)

add_subdirectory(src)
add_custom_target(opkiln_products DEPENDS opkiln)

if(OPKILN_COMMAND)
  add_subdirectory(cli)
  add_dependencies(opkiln_products opkiln_cli)
endif()

if(OPKILN_PYTHON)
  add_subdirectory(python)
  add_dependencies(opkiln_products opkiln_python)
endif()

if(OPKILN_DEVELOPER)
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
