# The Python package, assembled in python/opkiln of the build folder so that it can be imported from there.
find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module NumPy OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/opkiln)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# nanobind keeps to the stable ABI from Python 3.12, and otherwise builds for the one version.
nanobind_add_module(opkiln_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN opkiln ${sources})
set_target_properties(opkiln_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(opkiln_core PRIVATE opkiln_internal dlpack::dlpack Python::NumPy)
set_source_files_properties(native/module.cpp PROPERTIES COMPILE_DEFINITIONS OPKILN_VERSION="${PROJECT_VERSION}")

file(GLOB modules CONFIGURE_DEPENDS opkiln/*.py opkiln/*.pyi opkiln/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_command(OUTPUT ${package}/ops.pyi
  COMMAND Python::Interpreter -B -m opkiln._stubs ${package}/ops.pyi
  DEPENDS opkiln opkiln_core ${modules}
  COMMENT "Writing the stubs of opkiln.ops" VERBATIM)
add_custom_target(opkiln_python ALL DEPENDS ${package}/ops.pyi)

# nanobind is linked statically, with a hash table whose licence is only at the top of its header.
file(GLOB license ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
configure_file(${license} licenses/nanobind/LICENSE COPYONLY)
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header LIMIT 2000)
string(FIND "${header}" "#ifndef" end)
string(SUBSTRING "${header}" 0 ${end} notice)
file(CONFIGURE OUTPUT licenses/robin_map/LICENSE CONTENT "@notice@" @ONLY)
