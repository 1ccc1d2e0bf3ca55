cmake_minimum_required(VERSION 3.24)
project(opkiln VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "ONNX operator kernels for any GPU and any CPU")

option(OPKILN_DEVELOPER "Build the tests and benchmarks, with warnings on" OFF)
option(OPKILN_PYTHON "Build the Python package" ${OPKILN_DEVELOPER})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(OPKILN_DEVELOPER)
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
endif()

include(cmake/dependencies.cmake)

add_subdirectory(src)
add_subdirectory(cli)

add_custom_target(opkiln_products DEPENDS opkiln_cli)

if(OPKILN_PYTHON)
  add_subdirectory(python)
  add_dependencies(opkiln_products opkiln_python)
endif()

if(OPKILN_DEVELOPER)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
