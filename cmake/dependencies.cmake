# Finds the libraries that opkiln builds on. scripts/dependencies.ini has their versions.

find_package(Threads REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(hwy 1.4 CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED) # Before ONNX, which would otherwise take CMake's own module.
find_package(ONNX 1.22 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(CLI11 2 CONFIG REQUIRED)

# wgpu-native has no CMake package. An application that shares its device sets these two to its own copy.
find_library(OPKILN_WGPU_LIBRARY wgpu_native REQUIRED)
find_path(OPKILN_WGPU_INCLUDE_DIR wgpu.h PATH_SUFFIXES webgpu REQUIRED)
add_library(opkiln::wgpu SHARED IMPORTED GLOBAL)
set_target_properties(opkiln::wgpu PROPERTIES
  IMPORTED_LOCATION ${OPKILN_WGPU_LIBRARY}
  IMPORTED_NO_SONAME ON
  INTERFACE_INCLUDE_DIRECTORIES ${OPKILN_WGPU_INCLUDE_DIR})
