# Case files, comparison and reports, for the front ends and the tests.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(opkiln_check STATIC ${sources})
target_link_libraries(opkiln_check PUBLIC opkiln_internal nlohmann_json::nlohmann_json)
# Only the loops over elements repay the time that -O2 takes to compile.
list(FILTER sources EXCLUDE REGEX "/(compare|fill)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
