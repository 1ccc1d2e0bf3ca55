# Finds the libraries that opkiln builds on. scripts/dependencies.ini has their versions.

find_package(Threads REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy 1.4 CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED) # Before ONNX, which would otherwise take CMake's own module.
find_package(ONNX 1.22 CONFIG REQUIRED)
if(OPKILN_COMMAND)
  find_package(nlohmann_json 3.11 CONFIG REQUIRED)
  find_package(CLI11 2 CONFIG REQUIRED)
endif()

# wgpu-native has no CMake package. An application that shares its device sets these two to its own copy.
find_library(OPKILN_WGPU_LIBRARY wgpu_native REQUIRED)
find_path(OPKILN_WGPU_INCLUDE_DIR wgpu.h PATH_SUFFIXES webgpu REQUIRED)
if(OPKILN_WGPU_LIBRARY MATCHES "\\.a$")
  message(FATAL_ERROR "OPKILN_WGPU_LIBRARY must be a shared library, so that opkiln and the application use one copy")
endif()
set(opkiln_wgpu_library ${OPKILN_WGPU_LIBRARY})
set(opkiln_wgpu_include_dir ${OPKILN_WGPU_INCLUDE_DIR})
set(opkiln_wgpu_headers ${OPKILN_WGPU_INCLUDE_DIR}/webgpu.h ${OPKILN_WGPU_INCLUDE_DIR}/wgpu.h)

# An enclosing project that links opkiln::wgpu must not get the other fetched headers and libraries on its paths.
if(OPKILN_PROVISION AND NOT PROJECT_IS_TOP_LEVEL)
  if(opkiln_wgpu_include_dir STREQUAL "${opkiln_packages}/include")
    set(opkiln_wgpu_include_dir ${PROJECT_BINARY_DIR}/wgpu)
    file(COPY ${opkiln_wgpu_headers} DESTINATION ${opkiln_wgpu_include_dir})
  endif()
  cmake_path(IS_PREFIX opkiln_packages ${opkiln_wgpu_library} fetched)
  if(fetched)
    file(COPY ${opkiln_wgpu_library} DESTINATION ${PROJECT_BINARY_DIR}/wgpu FOLLOW_SYMLINK_CHAIN)
    cmake_path(GET opkiln_wgpu_library FILENAME name)
    set(opkiln_wgpu_library ${PROJECT_BINARY_DIR}/wgpu/${name})
  endif()
endif()

add_library(opkiln::wgpu SHARED IMPORTED GLOBAL)
set_target_properties(opkiln::wgpu PROPERTIES
  IMPORTED_LOCATION ${opkiln_wgpu_library}
  IMPORTED_NO_SONAME ON
  INTERFACE_INCLUDE_DIRECTORIES ${opkiln_wgpu_include_dir})

# The application's headers go before any that lie beside the other dependencies.
get_target_property(others fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
if(NOT opkiln_wgpu_include_dir IN_LIST others)
  include_directories(BEFORE SYSTEM ${opkiln_wgpu_include_dir})
endif()
