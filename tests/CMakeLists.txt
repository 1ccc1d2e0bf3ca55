find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(opkiln_tests ${sources})
target_include_directories(opkiln_tests PRIVATE .)
target_compile_options(opkiln_tests PRIVATE -O1)
target_link_libraries(opkiln_tests PRIVATE opkiln_check opkiln::wgpu GTest::gtest_main GTest::gmock rapidcheck)
