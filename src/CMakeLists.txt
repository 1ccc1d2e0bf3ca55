# libopkiln. Every .cpp file in these folders belongs to it.
file(GLOB sources CONFIGURE_DEPENDS
  core/*.cpp graph/*.cpp ops/*.cpp cpu/*.cpp webgpu/*.cpp reference/*.cpp runtime/*.cpp io/*.cpp)
add_library(opkiln SHARED ${sources})
add_library(opkiln::opkiln ALIAS opkiln)
target_compile_features(opkiln PUBLIC cxx_std_20)
target_include_directories(opkiln PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_link_libraries(opkiln PRIVATE fmt::fmt hwy::hwy ONNX::onnx opkiln::wgpu Threads::Threads)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_compile_options(opkiln PRIVATE -fno-semantic-interposition)
  target_link_options(opkiln PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions LINKER:--as-needed
    LINKER:--no-undefined)
endif()

# For the project's own front ends and tests, which may include the headers in this folder.
add_library(opkiln_internal INTERFACE)
target_include_directories(opkiln_internal INTERFACE .)
target_link_libraries(opkiln_internal INTERFACE opkiln fmt::fmt)

add_custom_target(opkiln_generated)

add_subdirectory(cpu/simd)
add_subdirectory(check)
