# Fetches the libraries that opkiln builds on, unless they are installed already.

find_library(opkiln_installed_onnx onnx NO_CACHE)
find_library(opkiln_installed_wgpu wgpu_native NO_CACHE)
set(opkiln_lacks_libraries ON)
if(opkiln_installed_onnx AND (opkiln_installed_wgpu OR OPKILN_WGPU_LIBRARY))
  set(opkiln_lacks_libraries OFF)
endif()
option(OPKILN_PROVISION "Fetch opkiln's dependencies from conda-forge, and bundle them" ${opkiln_lacks_libraries})
set(OPKILN_PACKAGES_DIR ${PROJECT_BINARY_DIR}/packages CACHE STRING "Where OPKILN_PROVISION puts what it fetches")
if(NOT OPKILN_PROVISION)
  return()
endif()

foreach(target fmt::fmt hwy::hwy protobuf::libprotobuf ONNX::onnx)
  if(TARGET ${target})
    message(FATAL_ERROR "opkiln brings its own ${target}, which would clash with the one that is already defined. "
                        "Add opkiln first and find yours afterwards, or set OPKILN_PROVISION=OFF to build on yours.")
  endif()
endforeach()

if(Python_EXECUTABLE)
  set(opkiln_python ${Python_EXECUTABLE})
else()
  find_program(opkiln_python NAMES python3 python REQUIRED NO_CACHE)
endif()
cmake_path(ABSOLUTE_PATH OPKILN_PACKAGES_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE opkiln_packages)
execute_process(COMMAND ${opkiln_python} ${PROJECT_SOURCE_DIR}/scripts/provision.py ${opkiln_packages} library
  COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scripts/dependencies.ini)

# Plain variables keep find_package out of the cache, where an enclosing project would find these copies for itself.
list(PREPEND CMAKE_PREFIX_PATH ${opkiln_packages})
file(GLOB folders ${opkiln_packages}/lib/cmake/* ${opkiln_packages}/share/cmake/*)
foreach(folder IN LISTS folders)
  cmake_path(GET folder FILENAME name)
  set(${name}_DIR ${folder})
endforeach()
set(Protobuf_DIR ${protobuf_DIR})
