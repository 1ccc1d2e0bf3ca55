file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(opkiln_cli ${sources})
set_target_properties(opkiln_cli PROPERTIES OUTPUT_NAME opkiln)
target_link_libraries(opkiln_cli PRIVATE opkiln_bench opkiln_check CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS OPKILN_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and CLI11 and nlohmann_json are slow to optimise.
target_compile_options(opkiln_cli PRIVATE $<$<CONFIG:Release>:-O1>)
