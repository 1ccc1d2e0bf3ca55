# What `cmake --install`, CPack and the wheel hold. The wheel leaves out the component opkiln_development.

if(opkiln_bundled AND PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_INSTALL_LIBDIR)
  set(CMAKE_INSTALL_LIBDIR lib) # One layout, whichever distribution made the archive.
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(licenses_dir ${CMAKE_INSTALL_DATADIR}/licenses/opkiln)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/opkiln)

# Lets a program or module that is installed in `folder` find libopkiln and its dependencies.
function(opkiln_set_search_path target folder)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH libraries ${folder} ${CMAKE_INSTALL_FULL_LIBDIR})
  set(origin "$ORIGIN")
  if(APPLE)
    set(origin "@loader_path")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${origin}/${libraries})
  if(opkiln_bundled)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${origin}/${libraries}/opkiln)
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags) # So that LD_LIBRARY_PATH does not come first.
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endfunction()

install(TARGETS opkiln COMPONENT opkiln_runtime)
install(FILES LICENSE DESTINATION ${licenses_dir} COMPONENT opkiln_runtime)
if(opkiln_bundled)
  install(DIRECTORY $<TARGET_FILE_DIR:opkiln>/opkiln DESTINATION ${CMAKE_INSTALL_LIBDIR} USE_SOURCE_PERMISSIONS
    COMPONENT opkiln_runtime PATTERN .* EXCLUDE)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses/ DESTINATION ${licenses_dir} COMPONENT opkiln_runtime)
else()
  set_target_properties(opkiln PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

if(OPKILN_COMMAND)
  opkiln_set_search_path(opkiln_cli ${CMAKE_INSTALL_BINDIR})
  install(TARGETS opkiln_cli COMPONENT opkiln_runtime)
endif()

if(SKBUILD)
  opkiln_set_search_path(opkiln_core .)
  install(TARGETS opkiln_core DESTINATION . COMPONENT opkiln_python)
  install(FILES ${PROJECT_BINARY_DIR}/python/opkiln/ops.pyi DESTINATION . COMPONENT opkiln_python)
  install(FILES python/opkiln_command.py DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT opkiln_python)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/python/licenses/ DESTINATION ${licenses_dir} COMPONENT opkiln_python)
endif()

set(installed_wgpu_library ${OPKILN_WGPU_LIBRARY})
if(opkiln_bundled)
  cmake_path(GET OPKILN_WGPU_LIBRARY FILENAME name)
  set(installed_wgpu_library ${CMAKE_INSTALL_LIBDIR}/opkiln/${name})
endif()
configure_package_config_file(cmake/opkilnConfig.cmake.in ${PROJECT_BINARY_DIR}/package/opkilnConfig.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR installed_wgpu_library
  NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/opkilnConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir} COMPONENT opkiln_development)
install(DIRECTORY include/opkiln TYPE INCLUDE COMPONENT opkiln_development)
install(FILES ${opkiln_wgpu_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/opkiln/wgpu COMPONENT opkiln_development)

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(CPACK_GENERATOR TGZ)
  string(TOLOWER opkiln-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
  include(CPack)
endif()
