# libopkiln. Every .cpp file in these folders belongs to it.
file(GLOB sources CONFIGURE_DEPENDS
  core/*.cpp graph/*.cpp ops/*.cpp cpu/*.cpp cpu/products/*.cpp webgpu/*.cpp webgpu/shaders/*.cpp reference/*.cpp runtime/*.cpp io/*.cpp)
add_library(opkiln SHARED ${sources})
add_library(opkiln::opkiln ALIAS opkiln)
target_compile_features(opkiln PUBLIC cxx_std_20)
target_include_directories(opkiln PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_link_libraries(opkiln PRIVATE fmt::fmt hwy::hwy ONNX::onnx protobuf::libprotobuf opkiln::wgpu Threads::Threads)
# For GCC to vectorise their plain loops.
set_source_files_properties(cpu/indexed.cpp cpu/scatter.cpp cpu/sort.cpp PROPERTIES COMPILE_OPTIONS -O3)
# See copy_fields there.
set_source_files_properties(cpu/program.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_compile_options(opkiln PRIVATE -fno-semantic-interposition)
  set_property(TARGET opkiln PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(opkiln PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions LINKER:--as-needed
    LINKER:--no-undefined)
endif()

# For the project's own front ends and tests, which may include the headers in this folder.
add_library(opkiln_internal INTERFACE)
target_include_directories(opkiln_internal INTERFACE .)
target_link_libraries(opkiln_internal INTERFACE opkiln fmt::fmt)

# Each WGSL file becomes a string literal that C++ can #include.
file(GLOB shaders CONFIGURE_DEPENDS webgpu/wgsl/*.wgsl)
foreach(shader IN LISTS shaders)
  cmake_path(GET shader FILENAME name)
  file(READ ${shader} text)
  file(CONFIGURE OUTPUT generated/wgsl/${name}.inc CONTENT "R\"wgsl(@text@)wgsl\"\n" @ONLY)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shaders})
target_include_directories(opkiln PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_subdirectory(cpu/simd)
opkiln_bundle(opkiln)

if(OPKILN_COMMAND)
  add_subdirectory(bench)
  add_subdirectory(check)
endif()
